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
	closed   bool
	events   []event.Event // of the current transaction
	extents  []extent      // where they came from, in the same order
	detached map[*detached]struct{}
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
		for ; count < min(front.count, maxEvents-taken); count++ {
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

// Commit implements [component.Transaction].
func (c *consumer) Commit() error {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	err := c.commit(c.extents)
	clear(c.events)
	c.events, c.extents = c.events[:0], c.extents[:0]
	return err
}

func (c *consumer) commit(extents []extent) (err error) {
	if c.queue.closed || c.closed {
		return component.ErrClosed
	}
	for _, e := range extents {
		err = errors.Join(err, e.from.Commit(e.first, e.count))
	}
	return err
}

// Rollback implements [component.Transaction]. It returns the events to the queue as
// well as their positions, so that a failing sink does not cause repeated disk reads.
// They are copied, because the slice that Take returned must not change.
func (c *consumer) Rollback() {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	c.queue.requeue(c.extents, slices.Clone(c.events))
	c.events, c.extents = nil, c.extents[:0]
}

// Detach implements [component.Consumer].
func (c *consumer) Detach() component.Transaction {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	d := &detached{consumer: c, extents: c.extents}
	c.detached[d] = struct{}{}
	clear(c.events)
	c.events, c.extents = c.events[:0], nil
	return d
}

// Close implements [component.Consumer].
func (c *consumer) Close() {
	c.Rollback()
	c.queue.removeConsumer(c)
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	for d := range c.detached {
		c.queue.requeue(d.end(), nil)
	}
	c.closed = true
}

// A detached transaction holds only the positions of its events.
type detached struct {
	consumer *consumer
	extents  []extent
}

func (d *detached) Commit() error {
	d.consumer.queue.mu.Lock()
	defer d.consumer.queue.mu.Unlock()
	return d.consumer.commit(d.end())
}

func (d *detached) Rollback() {
	q := d.consumer.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.requeue(d.end(), nil)
}

// end returns the extents, the first time only.
func (d *detached) end() []extent {
	extents := d.extents
	d.extents = nil
	delete(d.consumer.detached, d)
	return extents
}
