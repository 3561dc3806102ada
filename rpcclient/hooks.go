package rpcclient

import (
	"context"
	"time"

	"example.com/millrace/hostselector"
)

// Hooks report what a client does, for metrics and tracing. Any may be
// nil. They run concurrently, on callers' goroutines and the client's own, so
// they should be quick, and must not close the client.
type Hooks struct {
	// OnAttempt is called after each attempt on a host.
	OnAttempt func(Attempt)
	// OnAttemptContext is like OnAttempt, and is also given the context of the
	// call, which may have ended. That of a background probe has no values.
	OnAttemptContext func(ctx context.Context, a Attempt)
	// OnHostChange is called when a host goes down or comes back. For one host
	// the calls come in order.
	OnHostChange func(HostChange)
	// OnPanic is given a panic on one of the client's own goroutines, which would
	// otherwise end the program. Calls may fail from then on: replace the client.
	OnPanic func(value any, stack []byte)
}

// An Attempt is one try at storing an event or a chunk on one host.
type Attempt struct {
	Host hostselector.HostInfo
	// Events is zero for a probe.
	Events   int
	Bytes    int
	Duration time.Duration
	// Err is nil if the events were stored.
	Err error
	// InDoubt is the number of events that may be stored in spite of Err.
	InDoubt int
	// Retries counts the call's earlier attempts at these events.
	Retries int
	Start   time.Time
	// Client is the name from [WithName].
	Client string
}

// A HostChange reports that a host has gone down or come back up.
type HostChange struct {
	Host  hostselector.HostInfo
	State HostState
	// Err and Penalty say why a host went down, and how long it is skipped.
	Err     error
	Penalty time.Duration
	// Client is the name from [WithName].
	Client string
}

// then returns hooks that call those of h, and then those of next.
func (h Hooks) then(next Hooks) Hooks {
	return Hooks{
		OnAttempt:        both(h.OnAttempt, next.OnAttempt),
		OnAttemptContext: both2(h.OnAttemptContext, next.OnAttemptContext),
		OnHostChange:     both(h.OnHostChange, next.OnHostChange),
		OnPanic:          both2(h.OnPanic, next.OnPanic),
	}
}

// both returns a function that calls first and then second. It is nil if they are.
func both[A any](first, second func(A)) func(A) {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	default:
		return func(a A) { first(a); second(a) }
	}
}

// both2 is both for functions of two arguments.
func both2[A, B any](first, second func(A, B)) func(A, B) {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	default:
		return func(a A, b B) { first(a, b); second(a, b) }
	}
}

func (h *Hooks) watchAttempts() bool { return h.OnAttempt != nil || h.OnAttemptContext != nil }

// reportAttempt gives the hooks an attempt that has just ended.
func (r *router) reportAttempt(ctx context.Context, a Attempt) {
	a.Client, a.Duration = r.name, time.Since(a.Start)
	if r.hooks.OnAttempt != nil {
		r.hooks.OnAttempt(a)
	}
	if r.hooks.OnAttemptContext != nil {
		r.hooks.OnAttemptContext(ctx, a)
	}
}
