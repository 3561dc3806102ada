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
	producer *Producer
	id       uint32
}

// NewTracker returns a tracker that has sent nothing. It needs no closing.
func (p *Producer) NewTracker() *Tracker {
	return &Tracker{producer: p, id: p.lastTracker.Add(1)}
}

// TrySend is [Producer.TrySend] for an event that t tracks.
func (t *Tracker) TrySend(e event.Event) error {
	return t.producer.send(context.Background(), e, sendOptions{tracker: t.id})
}

// TakeUnsaved returns copies of t's events that are neither stored nor in a spool,
// in order, and stops tracking them, so that no event is returned twice. The
// producer still delivers them if it can.
func (t *Tracker) TakeUnsaved() []event.Event { return t.producer.queue.takeTracked(t.id) }

func (q *memoryQueue) takeTracked(tracker uint32) []event.Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := appendTracked(nil, q.oversized.records, tracker)
	for b := range q.batches {
		taken = appendTracked(taken, b.pending(), tracker)
	}
	return new(decoder).appendCopies(nil, taken)
}

func (s *spoolQueue) takeTracked(tracker uint32) []event.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	var taken []record
	for _, g := range s.writer.groups {
		taken = appendTracked(taken, g.records, tracker)
	}
	return new(decoder).appendCopies(nil, taken)
}

// appendTracked appends the tracker's records to taken, and stops tracking them.
func appendTracked(taken, records []record, tracker uint32) []record {
	for i := range records {
		if r := &records[i]; r.tracker == tracker {
			r.tracker = 0
			taken = append(taken, *r)
		}
	}
	return taken
}
