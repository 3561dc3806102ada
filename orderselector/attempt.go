package orderselector

import "time"

// An Attempt is one try of one item. End it by calling one of its methods.
//
// Succeed, Fail and FailUntilProbed report whether the outcome changed the
// item's state. It does not if another outcome has changed the state since the
// attempt began, so ten calls that fail in one outage count as one failure.
type Attempt[T comparable] struct {
	Item T

	selector *OrderSelector[T]
	record   *record
	epoch    uint64
	kind     attemptKind
}

type attemptKind int

const (
	ordinary  attemptKind = iota
	trialCall             // the one call allowed after a backoff
	probe
)

// begin starts an attempt on item. The caller holds s.mu.
func (s *OrderSelector[T]) begin(item T, r *record) Attempt[T] {
	a := Attempt[T]{Item: item, selector: s, record: r, epoch: r.epoch}
	if r.down && !s.backoff.Disabled && s.usable(r) {
		a.kind, r.reserved, s.ready.valid = trialCall, true, false
	}
	return a
}

// Begin starts an attempt on an item that the caller has chosen, even if it is
// backing off. It reports false if the selector does not have the item.
func (s *OrderSelector[T]) Begin(item T) (Attempt[T], bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.records[item]
	if r == nil {
		return Attempt[T]{}, false
	}
	return s.begin(item, r), true
}

// BeginProbe starts the test of an item after [Attempt.FailUntilProbed]. It
// reports false if the item waits for no probe or is still backing off.
func (s *OrderSelector[T]) BeginProbe(item T) (Attempt[T], bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.records[item]
	if r == nil || !r.awaitsProbe || time.Now().Before(r.until) {
		return Attempt[T]{}, false
	}
	r.awaitsProbe = false
	return Attempt[T]{Item: item, selector: s, record: r, epoch: r.epoch, kind: probe}, true
}

// Succeed makes the item usable. A probe's success is no proof that the item
// can do real work, so it never resets the count of failures.
func (a Attempt[T]) Succeed() bool {
	s, r := a.selector, a.record
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.epoch != r.epoch {
		return false
	}
	if s.backoff.ResetOnSuccess && a.kind != probe {
		r.resetBackoff()
	}
	if !r.down {
		return false
	}
	r.down, r.reserved, r.awaitsProbe = false, false, false
	r.epoch++
	s.ready.valid = false
	return true
}

// Fail starts the item's backoff. When that ends, one call tests the item while
// the others still skip it.
func (a Attempt[T]) Fail() bool { return a.fail(false) }

// FailUntilProbed starts the item's backoff, and keeps calls away after it
// until an attempt from [OrderSelector.BeginProbe] has ended.
func (a Attempt[T]) FailUntilProbed() bool { return a.fail(true) }

func (a Attempt[T]) fail(untilProbed bool) bool {
	s, r := a.selector, a.record
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.epoch != r.epoch {
		return false
	}
	r.down, r.unreachable, s.ready.valid = true, untilProbed, false
	r.epoch++
	if !s.backoff.Disabled {
		r.startBackoff(time.Now())
		r.reserved, r.awaitsProbe = untilProbed, untilProbed
	}
	return true
}

// Cancel ends an attempt that proved nothing. If it was the item's test or
// probe, the next call does the test.
func (a Attempt[T]) Cancel() {
	a.selector.mu.Lock()
	defer a.selector.mu.Unlock()
	if a.kind != ordinary && a.epoch == a.record.epoch {
		a.record.reserved, a.selector.ready.valid = false, false
	}
}
