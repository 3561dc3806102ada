package lifecycle

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/agent/internal/background"
	"example.com/millrace/internal/pace"
)

// The bounds of the backoff between retries. The maximum is Flume's.
const (
	minBackoff = 100 * time.Millisecond
	MaxBackoff = 5 * time.Second
)

// RestartTimeout is how long a component has to close when it is only restarted.
const RestartTimeout = 5 * time.Second

// NewBackoff returns the backoff with which the runtime retries any failure.
func NewBackoff() *backoff.ExponentialBackOff { return pace.Exact(minBackoff, MaxBackoff) }

// Await reports whether done is closed, by deadline and before ctx ends. A zero
// deadline means none.
func Await(ctx context.Context, done <-chan struct{}, deadline time.Time) bool {
	select {
	case <-done:
	case <-ctx.Done():
	case <-At(deadline):
	}
	return background.IsClosed(done)
}

// Earlier returns the earlier of two times, where zero means never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// At is like [time.After] for a time. It never fires if that is zero.
func At(t time.Time) <-chan time.Time {
	if t.IsZero() {
		return nil
	}
	return time.After(time.Until(t))
}
