package channel

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

// A store is where a queue gets its events.
type store interface {
	// read hands out each event once. The caller may change the slice, until the
	// next read.
	read() (seglog.Batch, error)
	// commit removes events for good.
	commit(seglog.Batch) error
	close() error
}

// A run is consecutive events of one store.
type run struct {
	seglog.Batch
	from store
	rank uint64 // of the first event, in the order of the whole queue
}

// A queue deals the events of an open channel to its consumers, and keeps their
// transactions. It lasts from one Open to its Close.
type queue struct {
	stores []store // each is read to its end before the next

	mu       sync.Mutex // guards these, and the consumers' transactions
	closed   bool
	returned []run // rolled back, by rank
	head     run   // read from a store, and not yet taken

	// consumersMu is apart from mu so that a put never waits for a read.
	consumersMu sync.Mutex
	consumers   []*consumer
}

func (q *queue) newConsumer(wake chan<- struct{}) *consumer {
	q.consumersMu.Lock()
	defer q.consumersMu.Unlock()
	c := &consumer{queue: q, wake: wake}
	q.consumers = append(q.consumers, c)
	return c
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

// front returns the run to take from, or nil if there are no events.
func (q *queue) front() (*run, error) {
	for len(q.returned) > 0 && len(q.returned[0].Events) == 0 {
		q.returned[0], q.returned = run{}, q.returned[1:]
	}
	if len(q.returned) > 0 {
		return &q.returned[0], nil
	}
	for i := 0; len(q.head.Events) == 0; i++ {
		if i == len(q.stores) {
			return nil, nil
		}
		batch, err := q.stores[i].read()
		if err != nil {
			return nil, err
		}
		q.head.Batch, q.head.from = batch, q.stores[i]
	}
	return &q.head, nil
}

// close ends every transaction. It returns the runs that were read from a store
// and not committed, in order.
func (q *queue) close() ([]run, error) {
	defer q.wakeConsumers()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.consumersMu.Lock()
	for _, c := range q.consumers {
		c.giveBack()
	}
	q.consumersMu.Unlock()
	uncommitted := append(q.returned, q.head) //nolint:gocritic // returned is dropped below
	q.returned, q.head = nil, run{}
	return uncommitted, closeStores(q.stores)
}

func closeStores(stores []store) (err error) {
	for _, s := range stores {
		err = errors.Join(err, s.close())
	}
	return err
}

// A consumer is one transaction after another on a queue.
type consumer struct {
	queue *queue
	wake  chan<- struct{}

	closed bool
	events []event.Event // of the transaction
	parts  []part        // where they came from, in the same order
}

// A part is a run whose events are in its consumer's list.
type part struct {
	from        store
	first, rank uint64
	count       int
}

// Take implements [component.Consumer].
func (c *consumer) Take(maxEvents, maxBytes int) ([]event.Event, error) {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || c.closed {
		return nil, component.ErrClosed
	}
	start := len(c.events)
	for taken := 0; taken < maxEvents; taken = len(c.events) - start {
		front, err := q.front()
		if err != nil && taken == 0 {
			return nil, err
		}
		if front == nil {
			break // an error will come again at the next Take
		}
		count := 0
		for ; count < min(len(front.Events), maxEvents-taken); count++ {
			if maxBytes -= front.Events[count].Size(); maxBytes < 0 && taken+count > 0 {
				break
			}
		}
		c.move(front, count)
		if maxBytes < 0 {
			break
		}
	}
	return slices.Clip(c.events[start:]), nil
}

// move adds the first count events of r to the transaction.
func (c *consumer) move(r *run, count int) {
	if count == 0 {
		return
	}
	c.parts = append(c.parts, part{from: r.from, first: r.First, rank: r.rank, count: count})
	c.events = append(c.events, r.Events[:count]...)
	clear(r.Events[:count])
	r.Events = r.Events[count:]
	r.First += uint64(count)
	r.rank += uint64(count)
}

// runs yields the transaction.
func (c *consumer) runs(yield func(run) bool) {
	events := c.events
	for _, p := range c.parts {
		if !yield(run{Batch: seglog.Batch{First: p.first, Events: events[:p.count]}, from: p.from, rank: p.rank}) {
			return
		}
		events = events[p.count:]
	}
}

// Commit implements [component.Consumer].
func (c *consumer) Commit() (err error) {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	if c.queue.closed || c.closed {
		return component.ErrClosed
	}
	for r := range c.runs {
		err = errors.Join(err, r.from.commit(r.Batch))
	}
	clear(c.events)
	c.events, c.parts = c.events[:0], c.parts[:0]
	return err
}

// Rollback implements [component.Consumer].
func (c *consumer) Rollback() {
	c.queue.mu.Lock()
	had := c.giveBack()
	c.queue.mu.Unlock()
	if had {
		c.queue.wakeConsumers()
	}
}

// giveBack returns the transaction to the queue, and reports whether it had any
// events. They are copied, since the slice from Take must stay as it is.
func (c *consumer) giveBack() bool {
	if len(c.events) == 0 {
		return false
	}
	q := c.queue
	c.events = slices.Clone(c.events)
	q.returned = slices.AppendSeq(q.returned, c.runs)
	slices.SortFunc(q.returned, func(a, b run) int { return cmp.Compare(a.rank, b.rank) })
	c.events, c.parts = nil, c.parts[:0]
	return true
}

// Detach implements [component.Consumer].
func (c *consumer) Detach() component.Transaction {
	detached := c.queue.newConsumer(nil)
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	detached.events, detached.parts, c.events, c.parts = c.events, c.parts, nil, nil
	return detached
}

// Close implements [component.Consumer].
func (c *consumer) Close() {
	c.Rollback()
	c.closed = true
	q := c.queue
	q.consumersMu.Lock()
	defer q.consumersMu.Unlock()
	q.consumers = slices.DeleteFunc(q.consumers, func(other *consumer) bool { return other == c })
}
