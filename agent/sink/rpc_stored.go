package sink

import (
	"bytes"
	"slices"
	"time"

	"example.com/millrace/event"
)

// storedLifetime outlasts the pause before a failed batch comes again. After that,
// another sink has taken it.
const storedLifetime = time.Minute

// storedEvents are those of a failed batch that the next agent holds, although they
// went back to the channel.
//
// A durable channel reads events again, so they are known by their content. Equal is
// as good as identical: if another sink took the first of two equal events from the
// channel, that one has been delivered twice.
type storedEvents struct {
	events  []event.Event
	expires time.Time
}

// split divides batch into the events that are stored already, which it forgets, and
// the rest.
func (s *storedEvents) split(batch []event.Event) (stored, rest []event.Event) {
	if len(s.events) == 0 || time.Now().After(s.expires) {
		s.forget()
		return nil, batch
	}
	for _, e := range batch {
		if len(s.events) > 0 && equal(e, s.events[0]) {
			stored, s.events = append(stored, e), s.events[1:]
		} else {
			rest = append(rest, e)
		}
	}
	return stored, rest
}

// remember puts events before those that the last batch was too short to hold.
func (s *storedEvents) remember(events []event.Event) {
	if len(events) > 0 {
		s.events, s.expires = slices.Concat(events, s.events), time.Now().Add(storedLifetime)
	}
}

func (s *storedEvents) forget() { s.events = nil }

func equal(a, b event.Event) bool {
	return bytes.Equal(a.Body, b.Body) && slices.Equal(a.Headers, b.Headers)
}
