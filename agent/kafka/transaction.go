package kafka

import "example.com/millrace/event"

// A transaction is spans that have been taken from a queue. It ends once, on any
// goroutine, and is then empty.
type transaction struct {
	queue *queue
	spans []*span
}

func (t *transaction) commit() {
	t.end(func(s *span) { s.finish() })
}

// rollback returns how many events it gave back.
func (t *transaction) rollback() (events int) {
	t.end(func(s *span) {
		events += s.count
		t.queue.enqueue(s)
	})
	return events
}

func (t *transaction) end(each func(*span)) {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range t.spans {
		s.partition.inFlight--
		each(s)
	}
	t.spans = nil
	q.notify()
	signal(q.settled)
	signal(q.advanced)
}

// A taker takes a queue's events, for one goroutine.
type taker struct {
	transaction // of the latest takes
	wake        chan<- struct{}
	batch       []event.Event
}

func (q *queue) newTaker(wake chan<- struct{}) *taker {
	return &taker{transaction: transaction{queue: q}, wake: wake}
}

// take is as in component.Consumer, except that the caller may overwrite the slice.
func (t *taker) take(maxEvents, maxBytes int) []event.Event {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(t.batch)
	t.batch = t.batch[:0]
	for len(q.waiting) > 0 {
		s, n := q.waiting[0], 0
		for ; n < len(s.events) && len(t.batch)+n < maxEvents; n++ {
			maxBytes -= s.events[n].Size()
			if maxBytes < 0 && len(t.batch)+n > 0 {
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
		t.spans, t.batch = append(t.spans, s), append(t.batch, s.events...)
	}
	if len(t.batch) == 0 {
		q.idle[t] = struct{}{}
	}
	q.notify()
	return t.batch
}

// detach returns the transaction so far, which keeps only its offsets.
func (t *taker) detach() *transaction {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	for _, s := range t.spans {
		s.payload = payload{}
	}
	detached := t.transaction
	t.spans = nil
	return &detached
}

// close is for a taker that will take no more.
func (t *taker) close() {
	t.queue.locked(func() { delete(t.queue.idle, t) })
}
