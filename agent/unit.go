package agent

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/loader"
)

// The roles of sinks and sources, which also begin their names in dead letters.
const (
	sinkRole   = "sink"
	sourceRole = "source"
)

// services are what all of an agent's components share.
type services struct {
	deadLetters *deadletter.File
	panics      chan error // wakes the supervisor
}

// A unit is what the agent keeps for each source, channel and sink: who it is
// and how it is doing.
type unit struct {
	role, name, typeName string
	fingerprint          [32]byte
	log                  *slog.Logger
	counters             *component.Counters
	shared               *services
	health               *component.Health
	restarts             *atomic.Int64

	mu               sync.Mutex // guards the fields below
	state            component.State
	err              error
	started, stopped time.Time
	streak           streak
	lastSuccess      time.Time
	busySince        time.Time // when a sink began the call that it is in
}

// newUnit gives the component each of counts, so that monitoring lists those
// that have never moved.
func newUnit[T component.Component](role string, node *loader.Node[T], shared *services, counts ...string) *unit {
	for _, name := range counts {
		node.Counters.Counter(name)
	}
	return &unit{
		role: role, name: node.Name, typeName: node.Type, fingerprint: node.Fingerprint,
		log: node.Log, counters: node.Counters, health: node.Health, shared: shared,
		restarts: node.Counters.Counter("RestartCount"),
		state:    component.StateIdle,
	}
}

func (u *unit) String() string { return u.role + " " + u.name }

func (u *unit) isCalled(name string) bool { return u.name == name }

// named returns the component called name, or nil.
func named[T interface{ isCalled(string) bool }](units []T, name string) (none T) {
	for _, u := range units {
		if u.isCalled(name) {
			return u
		}
	}
	return none
}

// sameKeys reports whether a reload has left the component's settings alone.
func (u *unit) sameKeys(other *unit) bool {
	return u.name == other.name && u.typeName == other.typeName && u.fingerprint == other.fingerprint
}

func (u *unit) markWorking() {
	u.mu.Lock()
	was := u.state
	if u.started.IsZero() || !u.stopped.IsZero() {
		u.started, u.stopped = time.Now(), time.Time{}
	}
	u.state, u.err = component.StateStart, nil
	if was != component.StateStart {
		u.streak.reopen(time.Now())
	}
	u.mu.Unlock()
	if was == component.StateError {
		u.log.Info(u.role + " recovered")
	}
}

// markTrying notes that a sink is about to be opened or written to.
func (u *unit) markTrying() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.busySince = time.Now(); u.state == component.StateError {
		u.streak.retry(u.busySince)
	}
}

// markTried notes that the try has ended, in whatever way.
func (u *unit) markTried() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.busySince = time.Time{}
}

// markCutShort notes that a try was cancelled, and so proved nothing.
func (u *unit) markCutShort() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.streak.retrying = false
}

// markDelivered notes that a sink has written events.
func (u *unit) markDelivered() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastSuccess, u.streak = time.Now(), streak{}
}

// markFailing logs only the first failure of a run of them.
func (u *unit) markFailing(err error) {
	u.mu.Lock()
	was := u.state
	u.state, u.err, u.busySince = component.StateError, err, time.Time{}
	u.streak.fail(time.Now())
	u.mu.Unlock()
	if was != component.StateError {
		u.log.Error(u.role+" is failing", "error", err)
	}
}

func (u *unit) markStopped() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.state, u.err, u.stopped = component.StateStop, nil, time.Now()
}

// call runs the component's code, and reports a panic in it.
func (u *unit) call(code func() error) error {
	err := guard(code)
	u.reportPanic(err)
	return err
}

func (u *unit) reportPanic(err error) {
	if err != nil {
		u.shared.reportPanic(u.log, u.String(), err)
	}
}

func (u *unit) snapshot() component.Status {
	u.mu.Lock()
	status := component.Status{Name: u.name, Type: u.typeName, State: u.state, Started: u.started, Stopped: u.stopped, LastSuccess: u.lastSuccess}
	if u.state == component.StateError {
		setFailing(&status, u.err, u.streak.first)
		if u.role == sinkRole {
			status.Stuck = u.streak.sinkIsStuck(time.Now())
		}
	} else if !u.busySince.IsZero() && time.Since(u.busySince) >= ErrorGrace {
		setFailing(&status, errHung, u.busySince)
	}
	u.mu.Unlock()
	status.Conditions, status.Losses = u.health.Conditions(), u.health.Losses()
	for _, c := range status.Conditions {
		if c.Severity == component.Failing && status.State == component.StateStart {
			setFailing(&status, c.Err, c.Since)
		}
	}
	status.Counts, status.Gauges = u.counters.Snapshot()
	return status
}
