// Package lifecycle has what the runners of sources, channels and sinks share: a
// component's state, the goroutines that run its code, and recovery from its panics.
package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/tap"
)

// The roles of components, which also prefix their names in the dead-letter file.
const (
	SourceRole  = "source"
	ChannelRole = "channel"
	SinkRole    = "sink"
)

// The kinds of the conditions that the runtime raises for any component.
const (
	failingKind = "failing"
	hungKind    = "hung"
)

var errHung = errors.New("the sink is hung: a call to it has not returned")

// A Unit holds the identity and the state of a source, channel or sink. It is safe for
// concurrent use.
type Unit struct {
	Role, Name, Type string

	Log      *slog.Logger
	Counters *component.Counters
	Health   *component.Health
	Restarts *atomic.Int64
	Tap      *tap.Point // set by the supervisor before the component starts

	fingerprint [32]byte
	panics      Panics

	mu               sync.Mutex // guards the fields below
	state            component.State
	started, stopped time.Time
	failures         failureStreak
	lastSuccess      time.Time
	busySince        time.Time // when a sink began the call that it is in
}

// NewUnit creates each of the named counters, so that monitoring lists them even while
// they are zero.
func NewUnit[T component.Component](role string, node *loader.Node[T], panics Panics, counts ...string) *Unit {
	for _, name := range counts {
		node.Counters.Counter(name)
	}
	return &Unit{
		Role: role, Name: node.Name, Type: node.Type,
		Log: node.Log, Counters: node.Counters, Health: node.Health,
		Restarts:    node.Counters.Counter("RestartCount"),
		fingerprint: node.Fingerprint, panics: panics, state: component.StateIdle,
	}
}

func (u *Unit) String() string { return u.Role + " " + u.Name }

// HasName is for [Named].
func (u *Unit) HasName(name string) bool { return u.Name == name }

// Named returns the component called name, or nil.
func Named[T interface{ HasName(string) bool }](units []T, name string) (none T) {
	for _, u := range units {
		if u.HasName(name) {
			return u
		}
	}
	return none
}

// SameType reports whether other has the same name and type.
func (u *Unit) SameType(other *Unit) bool {
	return u.Name == other.Name && u.Type == other.Type
}

// SameKeys reports whether a reload has left the component's settings alone.
func (u *Unit) SameKeys(other *Unit) bool {
	return u.SameType(other) && u.fingerprint == other.fingerprint
}

// MarkWorking notes that the component has opened, or has recovered.
func (u *Unit) MarkWorking() { u.markWorking(func() bool { return true }) }

func (u *Unit) markWorking(onlyIf func() bool) {
	u.mu.Lock()
	if !onlyIf() {
		u.mu.Unlock()
		return
	}
	was := u.state
	if u.started.IsZero() || !u.stopped.IsZero() {
		u.started, u.stopped = time.Now(), time.Time{}
	}
	u.state = component.StateStart
	if was != component.StateStart {
		u.failures.reopen(time.Now())
	}
	u.mu.Unlock()
	if was == component.StateError {
		u.Health.Clear(failingKind)
	}
}

// MarkTrying notes that a sink is about to be opened or written to.
func (u *Unit) MarkTrying() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.busySince = time.Now()
	if u.state == component.StateError {
		u.failures.retry(u.busySince)
	}
}

// MarkTried notes that the attempt has ended, in whatever way.
func (u *Unit) MarkTried() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.busySince = time.Time{}
}

// MarkCancelled notes that an attempt was cancelled, and so proved nothing.
func (u *Unit) MarkCancelled() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.failures.retrying = false
}

// MarkDelivered notes that a sink has written events.
func (u *Unit) MarkDelivered() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastSuccess, u.failures = time.Now(), failureStreak{}
}

// HasDelivered reports whether a sink has ever written events.
func (u *Unit) HasDelivered() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return !u.lastSuccess.IsZero()
}

// MarkFailing raises the condition that a call to the component has failed.
func (u *Unit) MarkFailing(err error) {
	u.mu.Lock()
	u.state, u.busySince = component.StateError, time.Time{}
	u.failures.fail(time.Now())
	since := u.failures.first
	u.mu.Unlock()
	u.Health.Raise(component.Condition{Kind: failingKind, Severity: component.Failing, Since: since, Err: err})
}

// IsFailing reports whether the last call to the component has failed.
func (u *Unit) IsFailing() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.state == component.StateError
}

// MarkReachable is like MarkWorking, for a failing sink whose destination has passed a probe.
// It does nothing if the sink has stopped, or is in a call, which will tell more.
func (u *Unit) MarkReachable() {
	u.markWorking(func() bool { return u.state == component.StateError && u.busySince.IsZero() })
}

// MarkStopped also ends the component's conditions.
func (u *Unit) MarkStopped() {
	u.Health.Reset()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.state, u.stopped = component.StateStop, time.Now()
}

// Call runs the component's code, and reports a panic in it.
func (u *Unit) Call(code func() error) error {
	err := Guard(code)
	u.ReportPanic(err)
	return err
}

// CallClose calls the component's Close with a context that has the values of ctx, and
// ends only at deadline. A zero deadline means none.
func (u *Unit) CallClose(ctx context.Context, deadline time.Time, closeComponent func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	if !deadline.IsZero() {
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	return u.Call(func() error { return closeComponent(ctx) })
}

// ReportPanic does nothing unless err is a panic.
func (u *Unit) ReportPanic(err error) {
	if err != nil {
		u.panics.Report(u.Log, u.String(), err)
	}
}

// Status returns the part of a snapshot that is the same for every role.
func (u *Unit) Status() component.Status {
	status := component.Status{Name: u.Name, Type: u.Type, Conditions: u.Health.Conditions(), Losses: u.Health.Losses()}
	status.Lag = u.Health.Lag()
	status.Counts, status.Gauges = u.Counters.Snapshot()

	u.mu.Lock()
	defer u.mu.Unlock()
	status.State, status.Started, status.Stopped, status.LastSuccess = u.state, u.started, u.stopped, u.lastSuccess
	if u.state != component.StateError && !u.busySince.IsZero() && time.Since(u.busySince) >= ErrorGrace {
		status.Conditions = append(status.Conditions, component.Condition{
			Kind: hungKind, Severity: component.Failing, Since: u.busySince, Summary: "no response", Err: errHung,
			NextStep: "Check the destination or its disk. If that is healthy, restart the agent: the channel keeps the events.",
		})
	}
	if i := slices.IndexFunc(status.Conditions, func(c component.Condition) bool { return c.Severity == component.Failing }); i >= 0 {
		c := status.Conditions[i]
		status.State, status.Err, status.FailingSince = component.StateError, c.Err, c.Since
		if c.Err == nil {
			status.Err = errors.New(c.Summary)
		}
		status.Stuck = time.Since(c.Since) >= ErrorGrace
		if u.Role == SinkRole && c.Kind == failingKind {
			status.Stuck = u.failures.sinkIsStuck(time.Now())
		}
	}
	return status
}
