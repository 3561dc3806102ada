package orderselector

import "slices"

// A Walk is one call's iteration over a selector's items. It can be reused for
// later calls, and then allocates nothing. It is not safe for concurrent use.
type Walk[T comparable] struct {
	// Order holds the items that were usable at the start. The caller may
	// rearrange it.
	Order []T
	// Avoid, if set, marks usable items to be tried only after the others. It
	// runs under the selector's lock, so it must not call the selector.
	Avoid func(T) bool

	selector *OrderSelector[T]
	// last and earlier are the items tried. Most calls try one, and touch no map.
	last    *record
	earlier map[*record]bool
}

// Start begins w for a new call.
func (s *OrderSelector[T]) Start(w *Walk[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.selector, w.Order = s, s.appendOrder(w.Order[:0])
	w.Rewind()
}

// Next begins an attempt on the best item not yet tried, and reports false if
// there is none. Backoff never refuses work: once the usable items have been tried,
// those that are backing off follow, the soonest to recover first.
func (w *Walk[T]) Next() (Attempt[T], bool) {
	s := w.selector
	s.mu.Lock()
	defer s.mu.Unlock()
	item, r := w.first(w.Order, w.preferred)
	if r == nil {
		item, r = w.first(s.usableItems(), w.preferred)
	}
	if r == nil {
		item, r = w.first(w.Order, func(_ T, r *record) bool { return s.usable(r) })
	}
	if r == nil {
		item, r = w.soonest()
	}
	if r == nil {
		return Attempt[T]{}, false
	}
	if w.last != nil {
		if w.earlier == nil {
			w.earlier = map[*record]bool{}
		}
		w.earlier[w.last] = true
	}
	w.last = r
	return s.begin(item, r), true
}

// HasAlternative reports whether an untried item is usable and not avoided.
func (w *Walk[T]) HasAlternative() bool {
	w.selector.mu.Lock()
	defer w.selector.mu.Unlock()
	_, r := w.first(w.selector.usableItems(), w.preferred)
	return r != nil
}

// Retract makes the item of the last attempt untried again.
func (w *Walk[T]) Retract() { w.last = nil }

// Rewind makes every item untried again.
func (w *Walk[T]) Rewind() {
	w.last = nil
	clear(w.earlier)
}

// Prefer moves item to the front, keeping the circular order of the rest. It
// does nothing if the item is not in Order.
func (w *Walk[T]) Prefer(item T) {
	if i := slices.Index(w.Order, item); i > 0 {
		rotate(w.Order, i)
	}
}

func (w *Walk[T]) tried(r *record) bool { return r == w.last || w.earlier[r] }

func (w *Walk[T]) preferred(item T, r *record) bool {
	return w.selector.usable(r) && (w.Avoid == nil || !w.Avoid(item))
}

// first returns the first untried item that accept allows, with a nil record if there
// is none.
func (w *Walk[T]) first(items []T, accept func(T, *record) bool) (T, *record) {
	for _, item := range items {
		if r := w.selector.records[item]; r != nil && !w.tried(r) && accept(item, r) {
			return item, r
		}
	}
	var none T
	return none, nil
}

func (w *Walk[T]) soonest() (best T, bestRecord *record) {
	for _, item := range w.selector.items {
		r := w.selector.records[item]
		if (bestRecord == nil || r.until.Before(bestRecord.until)) && !w.tried(r) {
			best, bestRecord = item, r
		}
	}
	return best, bestRecord
}

// rotate moves items[first] to the front, in place.
func rotate[T any](items []T, first int) {
	slices.Reverse(items[:first])
	slices.Reverse(items[first:])
	slices.Reverse(items)
}
