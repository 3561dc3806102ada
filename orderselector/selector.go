// Package orderselector decides which of several destinations a call tries,
// and in what order, and skips those that are failing.
//
// An [OrderSelector] holds the destinations and their backoffs. Each call
// takes a [Walk] through them, and reports the outcome of each [Attempt]. The
// package does no I/O and starts no goroutine.
package orderselector

import (
	"math/rand/v2"
	"sync"
	"time"
)

type policy int

const (
	fixed policy = iota
	roundRobin
	random
)

// An OrderSelector orders items for each call and backs off from those that fail.
// It is safe for concurrent use.
type OrderSelector[T comparable] struct {
	policy  policy
	backoff Backoff

	mu      sync.Mutex // guards the fields below, and the records in them
	items   []T
	records map[T]*record
	next    int // where round robin starts next
	ready   readyList[T]
}

// A readyList holds the usable items, so that a call need not look at each.
type readyList[T comparable] struct {
	items []T
	valid bool // until a record changes
	// expires is when the end of a backoff adds an item. If none will, it is
	// zero, and no clock is read.
	expires time.Time
}

// NewFixed returns a selector that always keeps the order of items.
func NewFixed[T comparable](items []T, backoff Backoff) *OrderSelector[T] {
	return newSelector(fixed, items, backoff)
}

// NewRoundRobin returns a selector that starts each call one usable item
// further along.
func NewRoundRobin[T comparable](items []T, backoff Backoff) *OrderSelector[T] {
	return newSelector(roundRobin, items, backoff)
}

// NewRandom returns a selector that shuffles the usable items for each call.
func NewRandom[T comparable](items []T, backoff Backoff) *OrderSelector[T] {
	return newSelector(random, items, backoff)
}

func newSelector[T comparable](p policy, items []T, backoff Backoff) *OrderSelector[T] {
	s := &OrderSelector[T]{policy: p, backoff: backoff}
	s.SetItems(items)
	return s
}

// SetItems replaces the items. Those that stay keep their backoffs. The
// outcome of an attempt on a removed item is ignored.
func (s *OrderSelector[T]) SetItems(items []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.records
	s.items, s.records, s.ready.valid = nil, make(map[T]*record, len(items)), false
	for _, item := range items {
		if s.records[item] != nil {
			continue
		}
		r := old[item]
		if r == nil {
			r = &record{schedule: s.backoff.newSchedule()}
		}
		delete(old, item)
		s.items, s.records[item] = append(s.items, item), r
	}
	for _, gone := range old {
		gone.epoch++
	}
}

// Status describes an item at one moment.
type Status struct {
	// Down is true from a failure until the next success.
	Down bool
	// Penalty is how much longer the item is skipped.
	Penalty time.Duration
	// AwaitsProbe is true from [Attempt.FailUntilProbed] until the probe begins.
	AwaitsProbe bool
}

// Status returns the state of item, which is zero if it is unknown.
func (s *OrderSelector[T]) Status(item T) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.records[item]
	if r == nil || !r.down {
		return Status{}
	}
	return Status{Down: true, Penalty: max(0, time.Until(r.until)), AwaitsProbe: r.awaitsProbe}
}

// AppendReachable appends to dst, in their own order, the usable items and those
// that are backing off only after [Attempt.Fail]. It suits work that must stay
// with a busy item: choose among them, and call [OrderSelector.Begin].
func (s *OrderSelector[T]) AppendReachable(dst []T) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if usable := s.usableItems(); len(usable) == len(s.items) {
		return append(dst, usable...)
	}
	for _, item := range s.items {
		if r := s.records[item]; !r.unreachable || s.usable(r) {
			dst = append(dst, item)
		}
	}
	return dst
}

// The rest of this file runs under OrderSelector.mu.

// appendOrder appends the usable items to dst in the order of the policy.
func (s *OrderSelector[T]) appendOrder(dst []T) []T {
	items, first := s.usableItems(), 0
	if s.policy == roundRobin && len(items) > 1 {
		first = s.next % len(items)
		s.next = first + 1
	}
	dst = append(append(dst, items[first:]...), items[:first]...)
	if s.policy == random {
		rand.Shuffle(len(dst), func(i, j int) { dst[i], dst[j] = dst[j], dst[i] })
	}
	return dst
}

// usableItems returns a list that is valid until the lock is released.
func (s *OrderSelector[T]) usableItems() []T {
	ready := &s.ready
	if ready.valid && (ready.expires.IsZero() || time.Now().Before(ready.expires)) {
		return ready.items
	}
	*ready = readyList[T]{items: ready.items[:0], valid: true}
	for _, item := range s.items {
		switch r := s.records[item]; {
		case s.usable(r):
			ready.items = append(ready.items, item)
		case !r.reserved && (ready.expires.IsZero() || r.until.Before(ready.expires)):
			ready.expires = r.until
		}
	}
	return ready.items
}

// usable reports whether a call may go to r even though other items work.
func (s *OrderSelector[T]) usable(r *record) bool {
	return !r.down || s.backoff.Disabled || (!r.reserved && !time.Now().Before(r.until))
}
