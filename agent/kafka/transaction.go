package kafka

import (
	"maps"
	"slices"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// A transaction holds spans that were taken from a queue. It may be committed or rolled
// back on any goroutine, and is then empty.
type transaction struct {
	consumer *consumer
	spans    []*span
}

// Commit does not wait for a broker. The offsets are committed within commitInterval.
func (t *transaction) Commit() error {
	t.end((*span).finish)
	return nil
}

func (t *transaction) Rollback() {
	t.end(func(s *span) {
		t.consumer.rollbacks.Add(int64(s.count))
		t.consumer.queue.enqueue(s)
	})
}

func (t *transaction) end(each func(*span)) {
	q := t.consumer.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range t.spans {
		s.partition.inFlight--
		each(s)
	}
	t.spans = nil
	delete(t.consumer.detached, t)
	q.notify()
	q.transactionEnded.Send()
	q.offsetAdvanced.Send()
}

// A consumer takes events from a queue, for a source or for one of a channel's sinks.
type consumer struct {
	transaction // the current one
	queue       *queue
	wake        chan<- struct{}
	rollbacks   *atomic.Int64 // counts events
	batch       []event.Event
	detached    map[*transaction]struct{} // those still open, guarded by queue.mu
}

func (q *queue) newConsumer(wake chan<- struct{}, rollbacks *atomic.Int64) *consumer {
	c := &consumer{queue: q, wake: wake, rollbacks: rollbacks, detached: map[*transaction]struct{}{}}
	c.consumer = c
	return c
}

// take is like [component.Consumer.Take], but the caller may overwrite the slice.
func (c *consumer) take(maxEvents, maxBytes int) []event.Event {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(c.batch)
	c.batch = c.batch[:0]
	for len(q.waiting) > 0 {
		s, n := q.waiting[0], 0
		for ; n < len(s.events) && len(c.batch)+n < maxEvents; n++ {
			maxBytes -= s.events[n].Size()
			if maxBytes < 0 && len(c.batch)+n > 0 {
				break
			}
		}
		if n == 0 {
			break
		}
		if n < len(s.events) {
			q.waiting[0] = s.split(n, s.after[n-1])
		} else {
			q.waiting[0], q.waiting = nil, q.waiting[1:]
		}
		s.waiting = false
		s.partition.inFlight++
		c.spans, c.batch = append(c.spans, s), append(c.batch, s.events...)
	}
	if len(c.batch) == 0 {
		q.idle[c] = struct{}{}
	}
	q.notify()
	return c.batch
}

// Detach returns the current transaction, which keeps its offsets but not its events.
func (c *consumer) Detach() component.Transaction {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	for _, s := range c.spans {
		s.payload = payload{}
	}
	t := &transaction{consumer: c, spans: c.spans}
	c.spans, c.detached[t] = nil, struct{}{}
	return t
}

// stopTaking cancels the consumer's wake-up, and returns its open detached transactions.
func (c *consumer) stopTaking() []*transaction {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	delete(c.queue.idle, c)
	return slices.Collect(maps.Keys(c.detached))
}
