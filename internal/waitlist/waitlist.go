// Package waitlist makes goroutines wait for capacity, and serves them in order of
// arrival, so that small requests cannot starve a large one.
//
// It differs from golang.org/x/sync/semaphore in two ways. The owner decides what
// fits, so a limit can count both events and bytes, and can change. And waiting
// does not allocate, which matters to a sender that outruns its destination.
package waitlist

import (
	"context"
	"sync"
)

// A List holds the goroutines that wait for an amount of type T. Its owner's lock
// must be held for every method.
type List[T any] struct {
	lock       sync.Locker
	tryReserve func(T) bool
	root       waiter[T] // of a ring: root.next is the first waiter, and root.prev the last
	pool       sync.Pool // of *waiter[T]
}

type waiter[T any] struct {
	need       T
	result     chan error // receives once, when Admit or Fail removes the waiter
	prev, next *waiter[T]
}

// New returns an empty list that lock guards. tryReserve is called with lock held.
// It reserves the amount if that fits, and reports whether it did.
func New[T any](lock sync.Locker, tryReserve func(T) bool) *List[T] {
	l := &List[T]{lock: lock, tryReserve: tryReserve}
	l.root.next, l.root.prev = &l.root, &l.root
	l.pool.New = func() any { return &waiter[T]{result: make(chan error, 1)} }
	return l
}

// Empty reports whether no goroutine is waiting.
func (l *List[T]) Empty() bool { return l.root.next == &l.root }

// Wait releases the lock until [List.Admit] has reserved need. If it returns an
// error, which is ctx's or the one given to [List.Fail], nothing is reserved.
func (l *List[T]) Wait(ctx context.Context, need T) error {
	w := l.pool.Get().(*waiter[T])
	defer l.pool.Put(w)
	w.need, w.prev, w.next = need, l.root.prev, &l.root
	w.prev.next, w.next.prev = w, w

	l.lock.Unlock()
	select {
	case err := <-w.result:
		l.lock.Lock()
		return err
	case <-ctx.Done():
		l.lock.Lock()
	}
	if len(w.result) > 0 { // it arrived while this goroutine waited for the lock
		return <-w.result
	}
	w.unlink()
	l.Admit() // the next waiter may need less
	return ctx.Err()
}

// Admit wakes the waiters at the front whose amounts now fit. Call it after
// freeing capacity.
func (l *List[T]) Admit() {
	for !l.Empty() && l.tryReserve(l.root.next.need) {
		l.wakeFirst(nil)
	}
}

// Fail ends every current wait with err.
func (l *List[T]) Fail(err error) {
	for !l.Empty() {
		l.wakeFirst(err)
	}
}

func (l *List[T]) wakeFirst(result error) {
	w := l.root.next
	w.unlink()
	w.result <- result
}

func (w *waiter[T]) unlink() {
	w.prev.next, w.next.prev = w.next, w.prev
	w.prev, w.next = nil, nil
}
