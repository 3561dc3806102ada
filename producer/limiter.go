package producer

import (
	"context"
	"sync"
	"time"

	"example.com/millrace/internal/waitlist"
)

// wakeInterval is the least time between two wake-ups of the waiting senders while
// the queue stays nearly full. Waking a sender for every delivered batch would cost
// a tenth of the throughput on loopback.
const wakeInterval = 5 * time.Millisecond

// A limiter bounds a number of events and their bytes. Its owner's lock must be
// held for every method.
type limiter struct {
	maxEvents, maxBytes int
	events, bytes       int // reserved
	// idleBytes is how much may stay reserved when no event is left. Anything above
	// it will be freed, so it is worth waiting for.
	idleBytes int
	onFull    func() // called when a sender finds no space
	refusal   error  // once set, every reservation fails with it

	waiters     *waitlist.List[int] // by the cost of their events
	lastWake    time.Time
	delayedWake *time.Timer
}

func newLimiter(mu *sync.Mutex, maxEvents, maxBytes int, onFull func()) *limiter {
	l := &limiter{maxEvents: maxEvents, maxBytes: maxBytes, onFull: onFull}
	l.waiters = waitlist.New(mu, l.tryReserve)
	l.delayedWake = newTimer(mu, l.waiters.Admit)
	return l
}

// newTimer returns a stopped timer that runs f with mu held.
func newTimer(mu *sync.Mutex, f func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, func() {
		mu.Lock()
		defer mu.Unlock()
		f()
	})
	timer.Stop()
	return timer
}

// reserve takes space for one event. It releases the lock while it waits.
func (l *limiter) reserve(ctx context.Context, cost int, wait bool) error {
	if l.refusal != nil {
		return l.refusal
	}
	if l.waiters.Empty() && l.tryReserve(cost) {
		return nil
	}
	l.onFull()
	if !wait {
		return ErrFull
	}
	if err := l.waiters.Wait(ctx, cost); err != nil {
		return err
	}
	if l.refusal != nil {
		l.free(1, cost)
	}
	return l.refusal
}

// tryReserve admits any event when empty, or an oversized one would wait for ever.
func (l *limiter) tryReserve(cost int) bool {
	empty := l.events == 0 && l.bytes <= l.idleBytes
	if !empty && (l.events >= l.maxEvents || cost > l.maxBytes-l.bytes) {
		return false
	}
	l.events++
	l.bytes += cost
	return true
}

// free gives back space, and wakes the senders that now fit.
func (l *limiter) free(events, bytes int) {
	l.events -= events
	l.bytes -= bytes
	l.waiters.Admit()
}

// freeLazily is like free, but wakes senders only once in wakeInterval while more
// than three quarters of either limit stay reserved.
func (l *limiter) freeLazily(events, bytes int) {
	l.events -= events
	l.bytes -= bytes
	nearlyFull := l.events > l.maxEvents-l.maxEvents/4 || l.bytes > l.maxBytes-l.maxBytes/4
	if nearlyFull && !l.waiters.Empty() {
		if wait := wakeInterval - time.Since(l.lastWake); wait > 0 {
			l.delayedWake.Reset(wait)
			return
		}
		l.lastWake = time.Now()
	}
	l.waiters.Admit()
}

// fill returns how much of the nearer limit is reserved, from 0 to 1.
func (l *limiter) fill() float64 {
	if l.events == 0 {
		return 0
	}
	return min(max(float64(l.events)/float64(l.maxEvents), float64(l.bytes)/float64(max(l.maxBytes, 1))), 1)
}

// refuse fails the waiting senders, and all later ones, with reason.
func (l *limiter) refuse(reason error) {
	l.refusal = reason
	l.waiters.Fail(reason)
}
