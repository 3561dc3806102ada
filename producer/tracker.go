package producer

import (
	"context"
	"sync"

	"example.com/millrace/event"
)

// A Tracker sends events through a producer, and can later tell which of them would
// be lost if the program ended now. An adapter for a logger uses one to print its
// last lines, without seeing the events of the producer's other users. It is safe
// for concurrent use.
type Tracker struct {
	// OnUnsent, if set before the first send, gets copies of the tracked events that
	// [Producer.Close] returns as unsent, in order. It must not call TakeUnsaved.
	OnUnsent func([]event.Event)

	producer  *Producer
	reporting sync.Mutex // held while events are taken, and while OnUnsent has them
	unsent    []record   // left by Close for OnUnsent; the queue's lock guards it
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
//
// It waits for a call of OnUnsent that is under way. So once it returns, every such
// event has been returned or has been through OnUnsent, even during Close.
func (t *Tracker) TakeUnsaved() []event.Event {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	return t.producer.queue.takeTracked(t)
}

// reportUnsent gives OnUnsent what Close has left, unless TakeUnsaved came first.
func (t *Tracker) reportUnsent(error) {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	if events := t.producer.queue.takeTracked(t); len(events) > 0 {
		t.OnUnsent(events)
	}
}

// takeUnsent empties t.unsent. The queue's lock is held.
func (t *Tracker) takeUnsent() []record {
	unsent := t.unsent
	t.unsent = nil
	return unsent
}

func (q *memoryQueue) takeTracked(tracker *Tracker) []event.Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := appendTracked(tracker.takeUnsent(), q.oversized.records, tracker)
	for b := range q.batches {
		taken = appendTracked(taken, b.pending(), tracker)
	}
	return appendCopies(nil, taken)
}

func (s *spoolQueue) takeTracked(tracker *Tracker) []event.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := tracker.takeUnsent()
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

// appendUnsentCallbacks moves the tracked records to their trackers, and appends the calls
// that report them. The queue's lock is held, and has been since the records left the queue.
func appendUnsentCallbacks(callbacks []func(error), records []record) []func(error) {
	for i := range records {
		if t := records[i].tracker; t != nil && t.OnUnsent != nil {
			t.unsent = appendTracked(t.unsent, records[i:], t)
			callbacks = append(callbacks, t.reportUnsent)
		}
	}
	return callbacks
}
