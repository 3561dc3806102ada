package channel

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/waitlist"
)

// unlimited is half of the largest int64, so that adding two amounts cannot overflow.
const unlimited = math.MaxInt64 / 2

// An amount is a quantity of a channel's capacity.
type amount struct{ events, bytes int64 }

func (a amount) plus(b amount) amount  { return amount{a.events + b.events, a.bytes + b.bytes} }
func (a amount) minus(b amount) amount { return amount{a.events - b.events, a.bytes - b.bytes} }
func (a amount) atMost(b amount) amount {
	return amount{min(a.events, b.events), min(a.bytes, b.bytes)}
}

// A budget is the bytes that one or more channels may hold. Half of it is split
// evenly among the open channels, so that a stuck channel cannot starve
// the others. The other half is first come, first served.
type budget struct {
	bytes int64

	mu       sync.Mutex // also guards the limiters that share the budget
	limiters []*limiter // of the open channels
}

func (b *budget) ownShare() int64 { return b.bytes / int64(2*max(1, len(b.limiters))) }

// maxPerChannel returns the bytes that one channel can hold when the others are empty.
func (b *budget) maxPerChannel() int64 {
	return b.bytes - b.ownShare()*int64(max(0, len(b.limiters)-1))
}

// available returns the bytes that l may hold, given what the other channels hold.
func (b *budget) available(l *limiter) int64 {
	left, own := b.bytes, b.ownShare()
	for _, other := range b.limiters {
		if other != l {
			left -= max(own, other.used().bytes)
		}
	}
	return max(own, left)
}

// admitWaiters reserves capacity for the waiters at the front of each queue that now fit.
func (b *budget) admitWaiters() {
	for _, l := range b.limiters {
		l.waiters.Admit()
	}
}

// A limiter tracks the capacity that a channel has in use or reserved. Waiters are
// served first in, first out, so small batches cannot starve a large one.
type limiter struct {
	capacity int64
	budget   *budget

	held, reserved amount
	waiters        *waitlist.List[amount] // nil while closed
}

func (l *limiter) used() amount { return l.held.plus(l.reserved) }

// open starts with held, which may be above the capacity.
func (l *limiter) open(held amount) {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.held = held
	l.waiters = waitlist.New(&l.budget.mu, l.tryReserve)
	l.budget.limiters = append(l.budget.limiters, l)
}

// setHeld records how many events a closed channel holds for its next Open.
func (l *limiter) setHeld(events int64) {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.held = amount{events: events}
}

func (l *limiter) close() {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	l.waiters.Fail(component.ErrClosed)
	l.waiters = nil
	b.limiters = slices.DeleteFunc(b.limiters, func(other *limiter) bool { return other == l })
	b.admitWaiters()
}

func (l *limiter) reserve(ctx context.Context, need amount, wait time.Duration) error {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	switch {
	case l.waiters == nil:
		return component.ErrClosed
	case need.events > l.capacity:
		return fmt.Errorf("%w: it has %d events, and capacity is %d", component.ErrNeverFits, need.events, l.capacity)
	case need.bytes > l.budget.maxPerChannel():
		return fmt.Errorf("%w: it needs %d bytes, and byteCapacity is %d", component.ErrNeverFits, need.bytes, l.budget.maxPerChannel())
	case need == amount{}, l.waiters.Empty() && l.tryReserve(need):
		return nil
	case wait <= 0:
		return l.fullError(need)
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := l.waiters.Wait(waiting, need)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return l.fullError(need)
	}
	return err
}

// overfill reserves need even if that exceeds the limits.
func (l *limiter) overfill(need amount) error {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.waiters == nil {
		return component.ErrClosed
	}
	l.reserved = l.reserved.plus(need)
	return nil
}

func (l *limiter) tryReserve(need amount) bool {
	after := l.used().plus(need)
	if after.events > l.capacity || after.bytes > l.budget.available(l) {
		return false
	}
	l.reserved = l.reserved.plus(need)
	return true
}

func (l *limiter) fullError(need amount) error {
	used := l.used()
	if available := l.budget.available(l); used.bytes+need.bytes > available {
		return fmt.Errorf("%w: %d of %d bytes are in use (byteCapacity)", component.ErrFull, used.bytes, available)
	}
	return fmt.Errorf("%w: %d of %d events are in use (capacity)", component.ErrFull, used.events, l.capacity)
}

func (l *limiter) unreserve(a amount) {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.reserved = l.reserved.minus(a.atMost(l.reserved))
	l.budget.admitWaiters()
}

// occupy turns reserved capacity into held capacity. It reports false, and does nothing,
// if not that much is reserved.
func (l *limiter) occupy(a amount) bool {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if a.atMost(l.reserved) != a {
		return false
	}
	l.reserved, l.held = l.reserved.minus(a), l.held.plus(a)
	return true
}

func (l *limiter) release(a amount) {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.held = l.held.minus(a)
	l.budget.admitWaiters()
}

func (l *limiter) fill() component.Fill {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	fill := component.Fill{Events: l.held.events, Capacity: l.capacity, Bytes: l.held.bytes}
	if l.budget.bytes < unlimited {
		fill.ByteCapacity = l.budget.maxPerChannel()
	}
	return fill
}
