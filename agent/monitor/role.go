package monitor

import (
	"iter"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
)

type role string

const (
	source  role = "source"
	channel role = "channel"
	sink    role = "sink"
)

// components yields the sources, the channels and then the sinks.
func components(status agent.Status) iter.Seq2[role, component.Status] {
	return func(yield func(role, component.Status) bool) {
		all := func(r role, list []component.Status) bool {
			for _, c := range list {
				if !yield(r, c) {
					return false
				}
			}
			return true
		}
		_ = all(source, status.Sources) && all(channel, status.Channels) && all(sink, status.Sinks)
	}
}
