// Package background starts goroutines, and waits for them.
package background

import (
	"context"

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
