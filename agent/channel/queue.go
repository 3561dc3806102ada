package channel

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

// A store is where a queue gets its events. The caller must not change the slices
// that it returns, which are valid until their events are committed.
type store interface {
	// Read returns each event once.
	Read() (seglog.Batch, error)
	// Reread returns the first of count events that Read has returned. It skips events
	// that are lost to damage, and returns none if all are.
	Reread(first uint64, count int) (seglog.Batch, error)
	// Peek shows the uncommitted events, and changes nothing.
	Peek(onDamage func(seglog.Damage)) seglog.View
	// Commit removes events permanently.
	Commit(first uint64, count int) error
	// Oldest returns about when the oldest event was put, or zero if there is none. It
	// may be called at any time, and does no I/O.
	Oldest() time.Time
}

// An extent is the position of consecutive events in one store.
type extent struct {
	store int // its index in the queue
	first uint64
	count int
}

// A run is an extent that is waiting to be taken.
type run struct {
	extent
	events []event.Event // the first of its events; any others have to be read again
}

// skip drops the first count events.
func (r *run) skip(count int) {
	r.first += uint64(count)
	r.count -= count
	if count < len(r.events) {
		r.events = r.events[count:]
	} else {
		r.events = nil // an empty slice would keep them all alive
	}
}

// reread loads the first events of a run that has none, and skips any that are lost.
func (r *run) reread(from store) error {
	batch, err := from.Reread(r.first, r.count)
	switch {
	case err != nil:
		return err
	case len(batch.Events) == 0:
		r.skip(r.count)
	default:
		r.skip(int(batch.First - r.first))
		r.events = batch.Events
	}
	return nil
}

// A queue distributes the events of an open channel among its consumers. Each Open
// creates a new one.
type queue struct {
	stores []store // each is read to its end before the next, and only the last takes puts

	mu       sync.Mutex // guards these, and the consumers' transactions
	closed   bool
	returned []run // rolled back, and in their original order unless unsorted
	unsorted bool
	reading  int // the index of the store that is being read
	head     run // read from a store, and not yet taken

	// consumersMu is separate from mu so that a put never waits for a read.
	consumersMu sync.Mutex
	consumers   []*consumer
}

func (q *queue) newConsumer(wake chan<- struct{}) *consumer {
	q.consumersMu.Lock()
	defer q.consumersMu.Unlock()
	c := &consumer{queue: q, wake: wake, detached: map[*transaction]struct{}{}}
	c.consumer = c
	q.consumers = append(q.consumers, c)
	return c
}

func (q *queue) removeConsumer(c *consumer) {
	q.consumersMu.Lock()
	defer q.consumersMu.Unlock()
	q.consumers = slices.DeleteFunc(q.consumers, func(other *consumer) bool { return other == c })
}

func (q *queue) wakeConsumers() {
	q.consumersMu.Lock()
	defer q.consumersMu.Unlock()
	for _, c := range q.consumers {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// oldest does not take mu, so that a status request never waits for a disk read.
func (q *queue) oldest() (oldest time.Time) {
	for _, s := range q.stores {
		if at := s.Oldest(); !at.IsZero() && (oldest.IsZero() || at.Before(oldest)) {
			oldest = at
		}
	}
	return oldest
}

// front returns the run to take from, with some of its events, or nil if there are none.
func (q *queue) front() (*run, error) {
	if q.unsorted {
		slices.SortFunc(q.returned, func(a, b run) int { return cmp.Or(cmp.Compare(a.store, b.store), cmp.Compare(a.first, b.first)) })
		q.unsorted = false
	}
	for len(q.returned) > 0 {
		switch first := &q.returned[0]; {
		case first.count == 0:
			q.returned[0], q.returned = run{}, q.returned[1:]
		case first.events != nil:
			return first, nil
		default:
			if err := first.reread(q.stores[first.store]); err != nil {
				return nil, err
			}
		}
	}
	for q.head.count == 0 {
		batch, err := q.stores[q.reading].Read()
		switch {
		case err != nil:
			return nil, err
		case len(batch.Events) > 0:
			q.head = run{extent{q.reading, batch.First, len(batch.Events)}, batch.Events}
		case q.reading == len(q.stores)-1:
			return nil, nil
		default:
			q.reading++
		}
	}
	return &q.head, nil
}

// requeue returns extents to the head of the queue, in their original order. events
// holds their events, or is nil if those must be read again.
func (q *queue) requeue(extents []extent, events []event.Event) {
	if q.closed || len(extents) == 0 {
		return
	}
	for _, e := range extents {
		r := run{extent: e}
		if events != nil {
			r.events, events = events[:e.count], events[e.count:]
		}
		q.returned, q.unsorted = append(q.returned, r), true
	}
	q.wakeConsumers()
}

// close ends every transaction. The stores keep what is not committed.
func (q *queue) close() {
	defer q.wakeConsumers()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed, q.returned, q.head = true, nil, run{}
}
