// Package background starts goroutines, and waits for them.
package background

import (
	"context"
	"slices"
	"sync"

	"example.com/millrace/agent/component"
)

// Go is [component.Goroutines.Start] outside a component, where a panic is not recovered.
func Go(ctx context.Context, work func(context.Context)) (stop func()) {
	return new(component.Goroutines).Start(ctx, work)
}

// Wait reports whether it received from signal before ctx ended.
func Wait[T any](ctx context.Context, signal <-chan T) bool {
	select {
	case <-signal:
		return true
	case <-ctx.Done():
		return false
	}
}

// Gather calls f for all of items at once, so that one that hangs does not delay the
// others. It joins the results in the order of items.
func Gather[T, R any](goroutines *component.Goroutines, items []T, f func(T) []R) []R {
	results := make([][]R, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		goroutines.Go(&all, func() { results[i] = f(item) })
	}
	all.Wait()
	return slices.Concat(results...)
}

// IsClosed reports whether c is closed, without waiting.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A Semaphore limits the number of concurrent operations to its capacity. With a
// capacity of 1 it is a mutex that can be waited for with a context.
type Semaphore chan struct{}

// Acquire waits for a free slot, or returns the error of ctx.
func (s Semaphore) Acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release frees the slot of a successful Acquire.
func (s Semaphore) Release() { <-s }

// Do calls work while it holds a slot.
func (s Semaphore) Do(ctx context.Context, work func() error) error {
	if err := s.Acquire(ctx); err != nil {
		return err
	}
	defer s.Release()
	return work()
}
