// Package pace has the ways in which a loop waits: a backoff, a sleep and a wake-up.
package pace

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Sleep waits for d, or until ctx ends. It reports whether ctx is still active.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Jittered returns a backoff that doubles from first to longest, plus or minus half at
// random, so that clients that failed together do not retry together. It never gives
// up, as the library's default does after 15 minutes.
func Jittered(first, longest time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(longest),
		backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0))
}

// Exact is [Jittered] without the jitter, as in Flume.
func Exact(first, longest time.Duration) *backoff.ExponentialBackOff {
	b := Jittered(first, longest)
	b.RandomizationFactor = 0
	return b
}

// A Signal wakes one goroutine, now or at its next receive.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks. Several sends before a receive count as one.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
