package sink

import (
	"time"

	"example.com/millrace/agent/internal/eventset"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// storedLifetime is longer than the backoff before a failed batch is retried. If the
// events have not come back by then, another sink has taken them.
const storedLifetime = time.Minute

// storedEvents are the events of a failed batch that the next agent did store. They
// were rolled back with the rest, and are skipped when the batch is retried.
type storedEvents struct {
	counts  eventset.Set
	expires time.Time
	// span is the number of events, from the head of the channel, that they may be among.
	// It is zero while they are a prefix, as they are unless events are routed by key.
	span int
}

// split divides batch into the events that are stored already, which it forgets, and
// the rest.
func (s *storedEvents) split(batch []event.Event) (stored, rest []event.Event) {
	if len(s.counts) == 0 || time.Now().After(s.expires) {
		*s = storedEvents{}
		return nil, batch
	}
	return s.counts.Take(batch)
}

// remember adds events to any that have not come back yet.
func (s *storedEvents) remember(events []event.Event) {
	if len(events) == 0 {
		return
	}
	s.counts.Add(events)
	s.expires = time.Now().Add(storedLifetime)
}

// afterFailure appends to stored the events that a failed call did store, and returns the rest.
// The call was for part of a batch of batchSize events.
func (s *storedEvents) afterFailure(stored, events []event.Event, failure *rpcclient.DeliveryError, batchSize int) (all, rest []event.Event) {
	if failure.Outcomes != nil {
		s.span = max(s.span, batchSize)
	}
	for i, e := range events {
		if failure.Outcome(i) == rpcclient.Stored {
			stored = append(stored, e)
		} else {
			rest = append(rest, e)
		}
	}
	if len(rest) < len(events) {
		s.progress(0)
	}
	return stored, rest
}

// progress records that other events were stored, and that done events have left the
// channel. If more are remembered than the span has left, another sink has taken them.
func (s *storedEvents) progress(done int) {
	s.span = max(s.span-done, 0)
	if len(s.counts) > s.span {
		s.counts = nil
	}
}
