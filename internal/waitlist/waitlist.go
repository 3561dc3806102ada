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
	lock        sync.Locker
	tryReserve  func(T) bool
	first, last *waiter[T]
	pool        sync.Pool // of *waiter[T]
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
	l.pool.New = func() any { return &waiter[T]{result: make(chan error, 1)} }
	return l
}

// Empty reports whether no goroutine is waiting.
func (l *List[T]) Empty() bool { return l.first == nil }

// Wait releases the lock until [List.Admit] has reserved need. If it returns an
// error, which is ctx's or the one given to [List.Fail], nothing is reserved.
func (l *List[T]) Wait(ctx context.Context, need T) error {
	w := l.pool.Get().(*waiter[T])
	defer l.pool.Put(w)
	w.need = need
	l.add(w)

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
	l.remove(w)
	l.Admit() // the next waiter may need less
	return ctx.Err()
}

// Admit wakes the waiters at the front whose amounts now fit. Call it after
// freeing capacity.
func (l *List[T]) Admit() {
	for l.first != nil && l.tryReserve(l.first.need) {
		l.wakeFirst(nil)
	}
}

// Fail ends every current wait with err.
func (l *List[T]) Fail(err error) {
	for l.first != nil {
		l.wakeFirst(err)
	}
}

func (l *List[T]) wakeFirst(result error) {
	w := l.first
	l.remove(w)
	w.result <- result
}

func (l *List[T]) add(w *waiter[T]) {
	w.prev = l.last
	if l.last == nil {
		l.first = w
	} else {
		l.last.next = w
	}
	l.last = w
}

func (l *List[T]) remove(w *waiter[T]) {
	if w.prev == nil {
		l.first = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		l.last = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.prev, w.next = nil, nil
}
