package processor

import (
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// cloneInPlace copies the bodies and headers of events to new memory. It does what
// event.Event.Clone does, for a whole batch in three allocations. size is the size of
// events.
func cloneInPlace(events []event.Event, size component.Size) {
	bodyBytes := 0
	for i := range events {
		bodyBytes += len(events[i].Body)
	}
	bodies := make([]byte, 0, bodyBytes)
	headers := make(event.Headers, 0, size.Headers)
	var text strings.Builder
	text.Grow(size.Bytes - bodyBytes)
	own := func(s string) string {
		text.WriteString(s)
		return text.String()[text.Len()-len(s):]
	}
	for i := range events {
		e := &events[i]
		bodyStart, headerStart := len(bodies), len(headers)
		bodies = append(bodies, e.Body...)
		for _, h := range e.Headers {
			headers = append(headers, event.Header{Key: own(h.Key), Value: own(h.Value)})
		}
		e.Body = bodies[bodyStart:len(bodies):len(bodies)]
		e.Headers = headers[headerStart:len(headers):len(headers)]
	}
}
