// Package eventbuf builds events from bodies and headers that a reader will overwrite,
// with a few allocations for a batch rather than several for each event.
package eventbuf

import (
	"slices"

	"example.com/millrace/event"
)

// maxKeptBytes bounds the memory that a Buffer keeps for the next batch.
const maxKeptBytes = 2 << 20

// A Buffer collects one batch at a time, in two allocations. The zero Buffer is ready to use.
type Buffer struct {
	events  []event.Event // until Take, only the lengths of their fields are valid
	bodies  []byte
	headers event.Headers
}

// Add appends an event with a copy of body and headers.
func (b *Buffer) Add(body []byte, headers event.Headers) {
	b.bodies, b.headers = append(b.bodies, body...), append(b.headers, headers...)
	b.events = append(b.events, event.Event{Body: b.bodies[:len(body)], Headers: b.headers[:len(headers)]})
}

// Len returns the number of events.
func (b *Buffer) Len() int { return len(b.events) }

// Size returns the total size of their bodies.
func (b *Buffer) Size() int { return len(b.bodies) }

// Take returns the events and empties b. The caller owns their bodies and headers,
// but the next Add overwrites the slice.
func (b *Buffer) Take() []event.Event {
	events, bodies, headers := b.events, b.bodies, slices.Clone(b.headers)
	b.events, b.bodies, b.headers = events[:0], bodies[:0], b.headers[:0]
	if len(bodies) > maxKeptBytes {
		b.bodies = nil // handing it over also saves a copy
	} else {
		bodies = slices.Clone(bodies)
	}
	for i, e := range events {
		size, count := len(e.Body), len(e.Headers)
		events[i] = event.Event{Body: bodies[:size:size]}
		if count > 0 {
			events[i].Headers = headers[:count:count]
		}
		bodies, headers = bodies[size:], headers[count:]
	}
	return events
}
