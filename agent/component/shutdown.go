package component

import (
	"context"
	"errors"
	"time"
)

// defaultGrace applies when a context ends with no [Stopping], as for a restart.
const defaultGrace = 2 * time.Second

// Stopping is the [context.Cause] with which the agent ends a source's Run, or a
// sink's Write or Sync, when it stops the component.
type Stopping struct { //nolint:errname // like context.Canceled, it is a cause, not a failure
	// Deadline is when the agent stops waiting for the call to return.
	Deadline time.Time
}

func (*Stopping) Error() string { return "the component is stopping" }

// Unwrap returns [context.Canceled].
func (*Stopping) Unwrap() error { return context.Canceled }

// Outlive returns a context that ends some time after ctx does, for work that a
// stopping component should finish. That time is a fraction, from 0 to 1, of what
// is left until the [Stopping] deadline.
func Outlive(ctx context.Context, fraction float64) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		timer := time.AfterFunc(Grace(ctx, fraction), func() { cancel(context.Cause(ctx)) })
		context.AfterFunc(later, func() { timer.Stop() })
	})
	return later, func() {
		unwatch()
		cancel(nil)
	}
}

// Grace returns a fraction of the time that is left to return from the call whose
// context, ctx, has ended.
func Grace(ctx context.Context, fraction float64) time.Duration {
	left := defaultGrace
	if stopping, ok := errors.AsType[*Stopping](context.Cause(ctx)); ok {
		left = max(0, time.Until(stopping.Deadline))
	}
	return time.Duration(fraction * float64(left))
}
