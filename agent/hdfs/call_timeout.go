package hdfs

import (
	"context"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
)

// errPanicked is the result of work that panicked. The panic itself is reported to the
// agent through [component.Goroutines].
var errPanicked = fmt.Errorf("%w: a sink goroutine panicked", errInDoubt)

// A caller makes the file system calls for one file, each with a timeout. It starts no
// call while one that timed out is still running, so that a late write cannot reach a
// file that has been repaired.
type caller struct {
	goroutines *component.Goroutines
	timeout    time.Duration   // 0 or less: none
	lateCall   <-chan struct{} // closed when the call that timed out ends
}

// call returns errInDoubt if it stops waiting for work, which may still be running.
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
			return c.interruptedError(ctx)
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
			return fmt.Errorf("%w: %w", c.interruptedError(ctx), err)
		}
		return err
	case <-ctx.Done():
		c.lateCall = done
		return c.interruptedError(ctx)
	}
}

func (c *caller) interruptedError(ctx context.Context) error {
	if ctx.Err() == context.DeadlineExceeded && c.timeout > 0 {
		return fmt.Errorf("%w within %v (%s): %w", errInDoubt, c.timeout, keyCallTimeout, ctx.Err())
	}
	return fmt.Errorf("%w: %w", errInDoubt, ctx.Err())
}

// afterCalls runs cleanUp now or, if a call that timed out is still running, in the
// background after that call.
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
