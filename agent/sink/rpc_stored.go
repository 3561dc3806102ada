package sink

import (
	"bytes"
	"slices"
	"time"

	"example.com/millrace/event"
)

// storedLifetime is longer than the backoff before a failed batch is retried. If the
// events have not come back by then, another sink has taken them.
const storedLifetime = time.Minute

// storedEvents are the events of a failed batch that the next agent did store. They
// were rolled back with the rest, and are skipped when the batch is retried.
//
// They are recognised by content, since a durable channel reads them from disk again.
// Skipping an equal event instead loses nothing: it happens only if another sink took
// the original, and so delivered that content a second time.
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

// remember adds events in front of any that have not come back yet.
func (s *storedEvents) remember(events []event.Event) {
	if len(events) > 0 {
		s.events, s.expires = slices.Concat(events, s.events), time.Now().Add(storedLifetime)
	}
}

func (s *storedEvents) forget() { s.events = nil }

func equal(a, b event.Event) bool {
	return bytes.Equal(a.Body, b.Body) && slices.Equal(a.Headers, b.Headers)
}
