package hdfs

import (
	"context"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
)

// errPanicked is the result of work that panicked. The agent hears of the panic
// itself through [component.Goroutines].
var errPanicked = fmt.Errorf("%w: a goroutine of the sink panicked", errInDoubt)

// A caller makes the calls for one file, each with a timeout. It starts none while
// one that timed out is still running, so that a late write cannot land in a file
// that has been repaired.
type caller struct {
	goroutines *component.Goroutines
	timeout    time.Duration   // 0 or less: none
	lateCall   <-chan struct{} // closed when the call that timed out ends
}

// call returns errInDoubt if it gives up on work, which may then still be running.
func (c *caller) call(ctx context.Context, work func(context.Context) error) error {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	if c.lateCall != nil {
		select {
		case <-c.lateCall:
			c.lateCall = nil
		case <-ctx.Done():
			return c.explain(ctx)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := errPanicked
	done := make(chan struct{})
	c.goroutines.Go(nil, func() {
		defer close(done)
		err = work(ctx)
	})
	select {
	case <-done:
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w: %w", c.explain(ctx), err)
		}
		return err
	case <-ctx.Done():
		c.lateCall = done
		return c.explain(ctx)
	}
}

func (c *caller) explain(ctx context.Context) error {
	if ctx.Err() == context.DeadlineExceeded && c.timeout > 0 {
		return fmt.Errorf("%w within %v (%s): %w", errInDoubt, c.timeout, keyCallTimeout, ctx.Err())
	}
	return fmt.Errorf("%w: %w", errInDoubt, ctx.Err())
}

// afterCalls runs cleanUp once every call has ended, in the background if one has not.
func (c *caller) afterCalls(cleanUp func()) {
	lateCall := c.lateCall
	if lateCall == nil {
		cleanUp()
		return
	}
	done := make(chan struct{})
	c.lateCall = done
	c.goroutines.Go(nil, func() {
		defer close(done)
		<-lateCall
		cleanUp()
	})
}

// A semaphore bounds how many of something run at once.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }
