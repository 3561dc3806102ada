package channel

import (
	"errors"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// A consumer takes events from a queue, one transaction at a time.
type consumer struct {
	queue *queue
	wake  chan<- struct{}

	// queue.mu guards these.
	closed      bool
	transaction // the current one
	detached    map[*transaction]struct{}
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
		for ; count < min(len(front.events), maxEvents-taken); count++ {
			maxBytes -= front.events[count].Size()
			if maxBytes < 0 && taken+count > 0 {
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
	taken := r.extent
	taken.count = count
	c.extents = append(c.extents, taken)
	c.events = append(c.events, r.events[:count]...)
	r.skip(count)
}

// Detach implements [component.Consumer].
func (c *consumer) Detach() component.Transaction {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	t := &transaction{consumer: c, extents: c.extents}
	c.detached[t] = struct{}{}
	clear(c.events)
	c.events, c.extents = c.events[:0], nil
	return t
}

// Close implements [component.Consumer].
func (c *consumer) Close() {
	c.queue.removeConsumer(c)
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	c.rollback()
	for t := range c.detached {
		t.rollback()
	}
	c.closed = true
}

// A transaction is the events that a consumer has taken.
type transaction struct {
	consumer *consumer
	extents  []extent      // where they came from
	events   []event.Event // in the same order, or nil in a detached transaction
}

// Commit implements [component.Transaction].
func (t *transaction) Commit() (err error) {
	q := t.consumer.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	defer t.end()
	if q.closed || t.consumer.closed {
		return component.ErrClosed
	}
	for _, e := range t.extents {
		err = errors.Join(err, q.stores[e.store].Commit(e.first, e.count))
	}
	return err
}

// Rollback implements [component.Transaction].
func (t *transaction) Rollback() {
	t.consumer.queue.mu.Lock()
	defer t.consumer.queue.mu.Unlock()
	t.rollback()
}

// rollback returns the events to the queue as well as their positions, so that a failing
// sink does not cause repeated disk reads. They are copied, because the slice that Take
// returned must not change.
func (t *transaction) rollback() {
	t.consumer.queue.requeue(t.extents, slices.Clone(t.events))
	t.events = nil
	t.end()
}

// end leaves the transaction empty.
func (t *transaction) end() {
	clear(t.events)
	t.events, t.extents = t.events[:0], t.extents[:0]
	delete(t.consumer.detached, t)
}
