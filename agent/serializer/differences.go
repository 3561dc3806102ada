package serializer

import "example.com/millrace/agent/component"

func (t *text) Differences() component.Differences {
	if !t.withHeaders {
		return nil
	}
	return component.Differences{}.Always(
		"Headers are written in UTF-8 and in the event's order, where Flume uses the platform's charset and the order of a hash table.")
}
