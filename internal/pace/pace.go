// Package pace has the waits between the tries of something that fails.
package pace

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Sleep waits for d, or until ctx ends. It reports whether ctx still lasts.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Jittered returns pauses that double from first to longest, each give or take half,
// so that those who failed together do not try again together. They never run out,
// as the library's would after 15 minutes.
func Jittered(first, longest time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(longest),
		backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0))
}

// Exact is [Jittered] without the jitter, as Flume's pauses are.
func Exact(first, longest time.Duration) *backoff.ExponentialBackOff {
	pauses := Jittered(first, longest)
	pauses.RandomizationFactor = 0
	return pauses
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
