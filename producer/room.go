package producer

import (
	"sync"
	"time"
)

// turnInterval is the least time between turns while the buffer stays nearly
// full. Waking a sender for every batch that leaves would cost a tenth of the
// throughput on loopback.
const turnInterval = 5 * time.Millisecond

// room keeps the buffer within its bounds. Senders that wait get their turns in
// order, and none passes them, so small events cannot starve a large one.
type room struct {
	maxEvents, maxBytes int
	events, bytes       int // reserved
	// idleBytes may stay reserved when no event is left. Any more will be freed,
	// so it is worth waiting for.
	idleBytes int

	first, last *waiter
	spare       sync.Pool // of *waiter, since a fast sender waits often
	lastTurn    time.Time
	lateTurn    *time.Timer // gives the turns that freeInBulk has put off
}

// A waiter is a sender in line.
type waiter struct {
	cost       int
	turn       chan struct{} // gets one token, when the room is reserved
	prev, next *waiter
}

// reserve takes room for an event, if there is some and nobody waits for it.
func (r *room) reserve(cost int) bool { return r.first == nil && r.take(cost) }

// take admits any event to an empty buffer, or a large one would wait for ever.
func (r *room) take(cost int) bool {
	empty := r.events == 0 && r.bytes <= r.idleBytes
	if !empty && (r.events >= r.maxEvents || cost > r.maxBytes-r.bytes) {
		return false
	}
	r.events++
	r.bytes += cost
	return true
}

// free returns room, and passes it on to those who wait.
func (r *room) free(events, bytes int) {
	r.events -= events
	r.bytes -= bytes
	for w := r.first; w != nil && r.take(w.cost); w = r.first {
		r.unlink(w)
		w.turn <- struct{}{}
	}
}

// freeInBulk is like free, but may let more room gather first.
func (r *room) freeInBulk(events, bytes int) {
	if r.first != nil && (r.events-events > r.maxEvents-r.maxEvents/4 || r.bytes-bytes > r.maxBytes-r.maxBytes/4) {
		if wait := turnInterval - time.Since(r.lastTurn); wait > 0 {
			r.events -= events
			r.bytes -= bytes
			r.lateTurn.Reset(wait)
			return
		}
		r.lastTurn = time.Now()
	}
	r.free(events, bytes)
}

// join puts a sender in line. It must call leave, unless it takes its token.
func (r *room) join(cost int) *waiter {
	w, ok := r.spare.Get().(*waiter)
	if !ok {
		w = &waiter{turn: make(chan struct{}, 1)}
	}
	w.cost, w.prev = cost, r.last
	if r.last == nil {
		r.first = w
	} else {
		r.last.next = w
	}
	r.last = w
	return w
}

// leave takes w out of the line, or gives back the room that it has just got.
func (r *room) leave(w *waiter) {
	select {
	case <-w.turn:
		r.free(1, w.cost)
	default:
		r.unlink(w)
		r.free(0, 0) // those behind it may fit
	}
}

func (r *room) unlink(w *waiter) {
	if w.prev == nil {
		r.first = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		r.last = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.prev, w.next = nil, nil
}
