package channel

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/component"
)

// unlimited leaves room for sums.
const unlimited = math.MaxInt64 / 2

// An amount is room in a channel.
type amount struct{ events, bytes int64 }

func (a amount) plus(b amount) amount  { return amount{a.events + b.events, a.bytes + b.bytes} }
func (a amount) minus(b amount) amount { return amount{a.events - b.events, a.bytes - b.bytes} }
func (a amount) atMost(b amount) amount {
	return amount{min(a.events, b.events), min(a.bytes, b.bytes)}
}

// A budget is the bytes that one or more channels may hold. Half of it is split
// evenly among the open ones as their own, so that a stuck channel cannot starve
// the others. The rest goes to whoever asks first.
type budget struct {
	bytes int64

	mu    sync.Mutex // also guards the rooms that draw on the budget
	rooms []*room    // the open ones
}

func (b *budget) ownShare() int64 { return b.bytes / int64(2*max(1, len(b.rooms))) }

// most returns what one room can hold when the others are empty.
func (b *budget) most() int64 { return b.bytes - b.ownShare()*int64(max(0, len(b.rooms)-1)) }

// available returns what r may hold, given what the others do.
func (b *budget) available(r *room) int64 {
	left, own := b.bytes, b.ownShare()
	for _, other := range b.rooms {
		if other != r {
			left -= max(own, other.used().bytes)
		}
	}
	return max(own, left)
}

// admitWaiters gives room to those at the front of each line who now fit.
func (b *budget) admitWaiters() {
	for _, r := range b.rooms {
		for len(r.line) > 0 && r.tryReserve(r.line[0].need) {
			r.line[0].answer <- nil
			r.line = slices.Delete(r.line, 0, 1)
		}
	}
}

// A room accounts for what a channel holds and has promised. Those who wait are
// served in turn, so small batches cannot keep a large one out.
type room struct {
	capacity int64
	budget   *budget
	ages     ages

	isOpen         bool
	held, reserved amount
	line           []*waiter
}

type waiter struct {
	need   amount
	answer chan error
}

func (r *room) used() amount { return r.held.plus(r.reserved) }

// open starts with held, which may be above the capacity.
func (r *room) open(held amount) {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	r.isOpen, r.held = true, held
	r.budget.rooms = append(r.budget.rooms, r)
}

// keep sets what a closed channel holds for its next Open.
func (r *room) keep(events int64) {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	r.held = amount{events: events}
}

func (r *room) close() {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, w := range r.line {
		w.answer <- component.ErrClosed
	}
	r.isOpen, r.line = false, nil
	b.rooms = slices.DeleteFunc(b.rooms, func(other *room) bool { return other == r })
	b.admitWaiters()
}

func (r *room) reserve(ctx context.Context, need amount, wait time.Duration) error {
	w, err := r.reserveOrQueue(need, wait > 0)
	if w == nil {
		return err
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case err := <-w.answer:
		return err
	case <-timer.C:
	case <-ctx.Done():
	}

	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	i := slices.Index(r.line, w)
	if i < 0 {
		return <-w.answer // it came at the last moment
	}
	r.line = slices.Delete(r.line, i, i+1)
	r.budget.admitWaiters()
	if err := ctx.Err(); err != nil {
		return err
	}
	return r.whyFull(need)
}

// reserveOrQueue returns a waiter only if the answer is not known yet.
func (r *room) reserveOrQueue(need amount, mayWait bool) (*waiter, error) {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	switch {
	case !r.isOpen:
		return nil, component.ErrClosed
	case need.events > r.capacity:
		return nil, fmt.Errorf("%w: it has %d events, and capacity is %d", component.ErrNeverFits, need.events, r.capacity)
	case need.bytes > r.budget.most():
		return nil, fmt.Errorf("%w: it takes %d bytes, and byteCapacity is %d", component.ErrNeverFits, need.bytes, r.budget.most())
	case need == amount{}, len(r.line) == 0 && r.tryReserve(need):
		return nil, nil
	case !mayWait:
		return nil, r.whyFull(need)
	}
	w := &waiter{need: need, answer: make(chan error, 1)}
	r.line = append(r.line, w)
	return w, nil
}

// overfill reserves need whatever the limits.
func (r *room) overfill(need amount) error {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	if !r.isOpen {
		return component.ErrClosed
	}
	r.reserved = r.reserved.plus(need)
	return nil
}

func (r *room) tryReserve(need amount) bool {
	after := r.used().plus(need)
	if after.events > r.capacity || after.bytes > r.budget.available(r) {
		return false
	}
	r.reserved = r.reserved.plus(need)
	return true
}

func (r *room) whyFull(need amount) error {
	used := r.used()
	if available := r.budget.available(r); used.bytes+need.bytes > available {
		return fmt.Errorf("%w: %d of %d bytes are in use (byteCapacity)", component.ErrFull, used.bytes, available)
	}
	return fmt.Errorf("%w: %d of %d events are in use (capacity)", component.ErrFull, used.events, r.capacity)
}

func (r *room) unreserve(a amount) {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	r.reserved = r.reserved.minus(a.atMost(r.reserved))
	r.budget.admitWaiters()
}

// occupy turns reserved room into held room. It reports false, and does nothing,
// if not that much is reserved.
func (r *room) occupy(a amount) bool {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	if a.atMost(r.reserved) != a {
		return false
	}
	r.reserved, r.held = r.reserved.minus(a), r.held.plus(a)
	return true
}

func (r *room) release(a amount) {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	r.held = r.held.minus(a)
	r.budget.admitWaiters()
}

func (r *room) fill() component.Fill {
	oldest := r.ages.oldest()
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	fill := component.Fill{Events: r.held.events, Capacity: r.capacity, Bytes: r.held.bytes, Oldest: oldest}
	if r.budget.bytes < unlimited {
		fill.ByteCapacity = r.budget.most()
	}
	return fill
}
