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
func Wait(ctx context.Context, signal <-chan struct{}) bool {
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
