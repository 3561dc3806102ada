package measure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
)

// ErrCountsDiffer means that events were lost or duplicated, or that none was sent.
var ErrCountsDiffer = errors.New("the event counts do not agree")

// CheckCounts fails unless some events were sent and exactly that many were received.
func CheckCounts(sent, received int64) error {
	if sent != received || received == 0 {
		return fmt.Errorf("%w: %d sent, %d received", ErrCountsDiffer, sent, received)
	}
	return nil
}

// A Counter reads a count that another process increases.
type Counter struct {
	Read func() (int64, error)
	// Pause separates the reads, each of which takes CPU time from the measured process.
	Pause time.Duration
}

// AwaitAtLeast returns the first count that is least or more. It fails once the count has stalled for a minute.
func (c Counter) AwaitAtLeast(ctx context.Context, least int64) (int64, error) {
	var n int64
	for n < least {
		before := n
		err := agentproc.Poll(ctx, func() (_ bool, err error) {
			if n, err = c.Read(); err == nil && n < least {
				time.Sleep(c.Pause)
			}
			return n > before, err
		})
		if err != nil {
			return 0, fmt.Errorf("waiting for a count of %d, now %d: %w", least, n, err)
		}
	}
	return n, nil
}

// AwaitExactly waits for the count to reach want, and fails if it is higher.
func (c Counter) AwaitExactly(ctx context.Context, want int64) error {
	n, err := c.AwaitAtLeast(ctx, want)
	if err != nil {
		return err
	}
	return CheckCounts(want, n)
}
