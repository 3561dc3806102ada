package rpcclient

import (
	"time"

	"example.com/millrace/hostselector"
)

// HostState is what a client last learned of a host.
type HostState int

const (
	// HostUp is the state at first, and after a call or a probe has succeeded.
	HostUp HostState = iota
	// HostDown is the state after a failure or a rejection.
	HostDown
)

// String returns "up" or "down".
func (s HostState) String() string {
	if s == HostDown {
		return "down"
	}
	return "up"
}

// Stats are a snapshot of a client.
type Stats struct {
	// Hosts are in the order of the hosts key. An address that has left DNS is
	// no longer listed.
	Hosts []HostStats
}

// HostStats are one host's state, and its counts since the client was made.
type HostStats struct {
	Host  hostselector.HostInfo
	State HostState
	// Penalty is how much longer the host is skipped.
	Penalty time.Duration

	Calls    uint64 // attempts to store an event or a chunk; probes are not counted
	Failures uint64 // those that ended in an error
	Events   uint64 // stored
	Bytes    uint64 // in those events, headers included
}

// A StatsReporter has statistics, as every client of this package does.
type StatsReporter interface {
	Stats() Stats
}

// Stats returns the state and the counts of each host.
func (r *router) Stats() Stats {
	var stats Stats
	for _, h := range r.hosts() {
		state, backoff := r.stateOf(h)
		stats.Hosts = append(stats.Hosts, HostStats{
			Host: h.info, State: state, Penalty: backoff,
			Calls: h.calls.Load(), Failures: h.failures.Load(), Events: h.events.Load(), Bytes: h.bytes.Load(),
		})
	}
	return stats
}

// Hooks report what a client does, for metrics and tracing. Any may be
// nil. They run concurrently, on callers' goroutines and the client's own, so
// they should be quick, and must not close the client.
type Hooks struct {
	// OnAttempt is called after each attempt on a host.
	OnAttempt func(Attempt)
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
}

// A HostChange reports that a host has gone down or come back up.
type HostChange struct {
	Host  hostselector.HostInfo
	State HostState
	// Err and Penalty say why a host went down, and how long it is skipped.
	Err     error
	Penalty time.Duration
}
