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
	// Hosts are in the order of the hosts key. One that has been replaced is
	// no longer listed. A nested client counts as one host, under its name.
	Hosts []HostStats
	// Nested has the statistics of each nested client that has hosts of its own.
	Nested []Stats
	// Name is the one from [WithName]. In Nested, it is the client's name in Hosts.
	Name string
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

// StatsOf returns the statistics of client, which are zero unless it is a
// [StatsReporter].
func StatsOf(client RpcClient) Stats {
	if reporter, ok := client.(StatsReporter); ok {
		return reporter.Stats()
	}
	return Stats{}
}

// Stats returns the state and the counts of each host.
func (r *router) Stats() Stats {
	stats := Stats{Name: r.name}
	for _, h := range r.hosts() {
		state, backoff := r.stateOf(h)
		stats.Hosts = append(stats.Hosts, HostStats{
			Host: h.info, State: state, Penalty: backoff,
			Calls: h.calls.Load(), Failures: h.failures.Load(), Events: h.events.Load(), Bytes: h.bytes.Load(),
		})
		if h.transport != nil {
			continue
		}
		if nested := StatsOf(h.child); len(nested.Hosts) > 0 {
			nested.Name = h.info.Name
			stats.Nested = append(stats.Nested, nested)
		}
	}
	return stats
}
