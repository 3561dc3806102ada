package producer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// maxBatchBytes is enough to make the cost of a call negligible. The client
// holds an encoded copy of each batch in flight.
const maxBatchBytes = 1 << 20

// maxJoinedBytes is the same for a call over a long link, which only a backlog fills.
const maxJoinedBytes = 4 << 20

// A memoryQueue keeps events in memory, within [Config.MaxEvents] and
// [Config.MaxBytes].
type memoryQueue struct {
	batchEvents, batchBytes int
	joinedBytes             int // the most in a batch that is joined from several
	linger                  time.Duration
	pool                    sync.Pool // of *batch
	joinedPool              sync.Pool // apart, or each batch would come to hold the memory of a joined one

	mu           sync.Mutex // guards the fields below
	batchReady   sync.Cond  // also signalled when the queue starts to refuse events
	lingerTimer  *time.Timer
	limiter      *limiter
	encoder      encoder
	inFlight     []*batch // oldest first
	head, tail   *batch   // waiting for a worker; only the tail may grow
	waiting      amount   // of those batches
	lastTakeSize int      // the argument of the last take
	next         uint64   // the number of the next event
	oversized    oversizedEvents
	counts       Stats
	closed       bool
}

// An amount is a number of events, and their cost.
type amount struct{ events, cost int }

func newMemoryQueue(config Config, batchEvents int) *memoryQueue {
	q := &memoryQueue{
		batchEvents: batchEvents,
		batchBytes:  min(config.MaxBytes/4, maxBatchBytes),
		joinedBytes: min(config.MaxBytes/2, maxJoinedBytes),
		linger:      config.Linger,
		encoder:     newEncoder(config),
	}
	q.pool.New = func() any { return new(batch) }
	q.joinedPool.New = q.pool.New
	q.batchReady.L = &q.mu
	q.lingerTimer = newTimer(&q.mu, q.stopLingering)
	q.limiter = newLimiter(&q.mu, config.MaxEvents, config.MaxBytes, q.stopLingering)
	return q
}

func (q *memoryQueue) put(ctx context.Context, e event.Event, size eventSize, opts sendOptions) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.limiter.reserve(ctx, size.cost, opts.wait); err != nil {
		return err
	}
	q.counts.Accepted++
	q.add(record{data: q.encoder.encode(e, size), cost: size.cost, done: opts.done, tracker: opts.tracker})
	return nil
}

// load adds events that a spool has already accepted, whatever the limits. They are
// numbered from first on, and callbackOf returns the callback of each, or nil.
func (q *memoryQueue) load(first uint64, events []event.Event, callbackOf func(number uint64) func(error)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.next = first
	for _, e := range events {
		size := measure(e, "")
		q.limiter.events++
		q.limiter.bytes += size.cost
		q.add(record{data: q.encoder.encode(e, size), cost: size.cost, done: callbackOf(q.next)})
	}
}

// add appends r to the last batch, or to a new one. q.mu is held.
func (q *memoryQueue) add(r record) {
	b := q.tail
	if b == nil || len(b.records) == q.batchEvents || b.cost+r.cost > q.batchBytes ||
		b.first+uint64(len(b.records)) != q.next {
		b = q.startBatch()
	}
	r.position = int32(len(b.records))
	b.records = append(b.records, r)
	b.cost += r.cost
	q.waiting.events++
	q.waiting.cost += r.cost
	q.next++
	q.counts.BufferedBytes += r.cost

	full := len(b.records) == q.batchEvents || b.cost >= q.batchBytes
	switch {
	case full || !q.limiter.waiters.Empty() || q.linger < 0:
		q.stopLingering()
	case len(b.records) == 1:
		q.lingerTimer.Reset(q.linger)
	}
}

// startBatch adds an empty batch. q.mu is held.
func (q *memoryQueue) startBatch() *batch {
	q.stopLingering()
	b := q.pool.Get().(*batch)
	b.first, b.started = q.next, time.Now()
	if q.tail == nil {
		q.head = b
	} else {
		q.tail.next = b
	}
	q.tail = b
	return b
}

// stopLingering makes the last batch available. It can still grow until a worker
// takes it. q.mu is held.
func (q *memoryQueue) stopLingering() {
	if b := q.tail; b != nil && !b.ready {
		b.ready = true
		q.lingerTimer.Stop()
		q.batchReady.Signal()
	}
}

// hasBacklog reports whether more is waiting than a worker will take at once.
func (q *memoryQueue) hasBacklog() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.head != q.tail && (q.lastTakeSize <= q.batchEvents || q.waiting.events >= q.lastTakeSize || q.waiting.cost >= q.joinedBytes)
}

func (q *memoryQueue) take(most int) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastTakeSize = most
	for q.head == nil || !q.head.ready {
		if q.limiter.refusal != nil {
			return nil
		}
		q.batchReady.Wait()
	}
	b := q.pop()
	if most > q.batchEvents && q.canJoinHead(b, most) {
		b = q.join(b, most)
	}
	q.inFlight = append(q.inFlight, b)
	return b
}

// join returns one batch with the records of first and of those that wait behind it. q.mu
// is held.
func (q *memoryQueue) join(first *batch, most int) *batch {
	b := q.joinedPool.Get().(*batch)
	b.first, b.started, b.joined = first.first, first.started, true
	for part := first; ; part = q.pop() {
		for i := range part.records {
			part.records[i].position += int32(len(b.records))
		}
		b.records, b.cost = append(b.records, part.records...), b.cost+part.cost
		clear(part.records)
		q.recycle(part)
		if !q.canJoinHead(b, most) {
			return b
		}
	}
}

// pop removes the first waiting batch. q.mu is held.
func (q *memoryQueue) pop() *batch {
	b := q.head
	q.head = b.next
	if q.head == nil {
		q.tail = nil
	}
	q.waiting.events -= len(b.records)
	q.waiting.cost -= b.cost
	return b
}

// canJoinHead reports whether the first waiting batch can be sent as part of b. q.mu is held.
func (q *memoryQueue) canJoinHead(b *batch, most int) bool {
	next := q.head
	return next != nil && next.ready && next.first == b.first+uint64(len(b.records)) &&
		len(b.records)+len(next.records) <= most && b.cost+next.cost <= q.joinedBytes
}

// recycle takes a batch whose records are cleared. q.mu is held.
func (q *memoryQueue) recycle(b *batch) {
	pool := &q.pool
	if b.joined {
		pool = &q.joinedPool
	}
	*b = batch{records: b.records[:0]}
	pool.Put(b)
}

func (q *memoryQueue) moveStoredFirst(b *batch, outcomes []rpcclient.Outcome) (stored int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed { // Close has taken the records
		return 0
	}
	pending := b.pending()
	var others []record
	for i, outcome := range outcomes {
		if outcome == rpcclient.Stored {
			pending[stored] = pending[i]
			stored++
		} else {
			others = append(others, pending[i])
		}
	}
	copy(pending[stored:], others)
	return stored
}

func (q *memoryQueue) remove(b *batch, n int, stored bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	records := b.pending()[:n]
	cost := q.encoder.release(records)
	clear(records)
	q.limiter.freeLazily(n, cost)
	q.counts.BufferedBytes -= cost
	if stored {
		q.counts.Stored += uint64(n)
	} else {
		q.counts.GivenUp += uint64(n)
	}

	b.removed += n
	if len(b.pending()) == 0 {
		q.inFlight = slices.DeleteFunc(q.inFlight, func(other *batch) bool { return other == b })
		q.recycle(b)
	}
	return true
}

func (q *memoryQueue) flush(context.Context) (uint64, error) { return q.sendNow(), nil }

// sendNow stops the lingering, and returns the number after the last event.
func (q *memoryQueue) sendNow() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopLingering()
	return q.next
}

func (q *memoryQueue) refuse(reason error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limiter.refuse(reason)
	q.stopLingering()
	q.batchReady.Broadcast()
}

func (q *memoryQueue) close(cause error) (callbacks []func(error), outcome, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.oversized.err(); err != nil {
		cause = errors.Join(cause, err)
	}
	unsent := &UnsentError{Err: cause}
	for _, records := range slices.Insert(q.drain(), 0, q.oversized.records) {
		unsent.Events = appendCopies(unsent.Events, records)
		callbacks = appendUnsentCallbacks(appendCallbacks(callbacks, records), records)
	}
	if len(unsent.Events) == 0 {
		return nil, nil, nil
	}
	return callbacks, unsent, unsent
}

// drain closes the queue, and returns the pending records of each batch, in order.
// It recycles no memory, since a client may still be reading it. q.mu is held.
func (q *memoryQueue) drain() (pending [][]record) {
	for b := range q.batches {
		pending = append(pending, b.pending())
		q.counts.Unsent += uint64(len(b.pending()))
	}
	q.inFlight, q.head, q.tail, q.encoder.arena.current = nil, nil, nil, nil
	q.closed, q.counts.BufferedBytes = true, 0
	return pending
}

// batches yields every batch, oldest first. q.mu is held.
func (q *memoryQueue) batches(yield func(*batch) bool) {
	for _, b := range q.inFlight {
		if !yield(b) {
			return
		}
	}
	for b := q.head; b != nil; b = b.next {
		if !yield(b) {
			return
		}
	}
}

func (*memoryQueue) failure() error { return nil }

func (q *memoryQueue) stats() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	stats := q.counts
	for b := range q.batches {
		stats.OldestAge, stats.Fill = time.Since(b.started), q.limiter.fill()
		break
	}
	return stats
}
