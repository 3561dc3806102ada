// Package background runs a goroutine that its caller stops and waits for.
package background

import (
	"context"
	"sync"
)

// Go runs work on a new goroutine. stop cancels the context of work, and waits for
// work to return.
func Go(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
