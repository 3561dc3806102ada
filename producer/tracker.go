package producer

import (
	"context"

	"example.com/millrace/event"
)

// A Tracker sends events through a producer, and can later tell which of them would
// be lost if the program ended now. An adapter for a logger uses one to print its
// last lines, without seeing the events of the producer's other users. It is safe
// for concurrent use.
type Tracker struct {
	// OnUnsent, if set before the first send, gets copies of the tracked events that
	// [Producer.Close] returns as unsent. Close may call it several times, in order.
	OnUnsent func([]event.Event)

	producer *Producer
}

// NewTracker returns a tracker that has sent nothing. It needs no closing.
func (p *Producer) NewTracker() *Tracker { return &Tracker{producer: p} }

// TrySend is [Producer.TrySend] for an event that t tracks.
func (t *Tracker) TrySend(e event.Event) error {
	return t.producer.send(context.Background(), e, sendOptions{tracker: t})
}

// TakeUnsaved returns copies of t's events that are neither stored nor in a spool,
// in order, and stops tracking them, so that no event is returned twice. The
// producer still delivers them if it can.
func (t *Tracker) TakeUnsaved() []event.Event { return t.producer.queue.takeTracked(t) }

func (q *memoryQueue) takeTracked(tracker *Tracker) []event.Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := appendTracked(nil, q.oversized.records, tracker)
	for b := range q.batches {
		taken = appendTracked(taken, b.pending(), tracker)
	}
	return appendCopies(nil, taken)
}

func (s *spoolQueue) takeTracked(tracker *Tracker) []event.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	var taken []record
	for _, g := range s.writer.groups {
		taken = appendTracked(taken, g.records, tracker)
	}
	return appendCopies(nil, taken)
}

// appendTracked appends the tracker's records to taken, and stops tracking them.
func appendTracked(taken, records []record, tracker *Tracker) []record {
	for i := range records {
		if r := &records[i]; r.tracker == tracker {
			r.tracker = nil
			taken = append(taken, *r)
		}
	}
	return taken
}

// appendUnsentCallbacks appends the calls of OnUnsent for records, and stops tracking them.
// The queue's lock is held.
func appendUnsentCallbacks(callbacks []func(error), records []record) []func(error) {
	for i := range records {
		if t := records[i].tracker; t != nil && t.OnUnsent != nil {
			events := appendCopies(nil, appendTracked(nil, records[i:], t))
			callbacks = append(callbacks, func(error) { t.OnUnsent(events) })
		}
	}
	return callbacks
}
