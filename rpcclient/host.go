package rpcclient

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/hostselector"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/orderselector"
)

// A host is one destination of a router.
type host struct {
	info       hostselector.HostInfo
	transport  *transport.Client        // nil if calls go through child's methods
	child      RpcClient                // nil unless the host is a decorator's child, which then owns any transport
	childStall *transport.StallDetector // for calls through child's methods
	log        *slog.Logger             // rate-limited for each host, so that a flapping host does not hide the others

	seed   uint64      // places keys
	failed pace.Signal // for the discovery that found it, if one did

	calls, failures, events, bytes atomic.Uint64
	retired                        atomic.Bool // whether it has left the router's hosts
	checking                       atomic.Bool // whether checkSilentHost is running

	mu            sync.Mutex // guards the fields below
	lastErr       error
	reportedState HostState
	reporting     bool
	probeTimer    *time.Timer
}

func (s *settings) newHost(info hostselector.HostInfo, t *transport.Client, child RpcClient) *host {
	return &host{
		info: info, transport: t, child: child, childStall: transport.NewStallDetector(),
		seed: hashName(info.Name), log: s.named(ownlog.NewLimited(s.logger)),
	}
}

// stalled reports whether load balancing should keep calls away. It is false without a
// transport, since a child may be slow by design.
func (h *host) stalled() bool { return h.transport != nil && h.transport.Stalled() }

func (h *host) close() error {
	h.mu.Lock()
	if h.probeTimer != nil {
		h.probeTimer.Stop()
	}
	h.mu.Unlock()
	if h.child != nil {
		return h.child.Close()
	}
	h.transport.Close()
	return nil
}

type attempt = orderselector.Attempt[*host]

// recordResult ends an attempt with its error, which may be nil.
func (r *router) recordResult(a attempt, err error) {
	if err != nil {
		a.Item.mu.Lock()
		a.Item.lastErr = err
		a.Item.mu.Unlock()
	}
	var changed bool
	switch {
	case err == nil:
		changed = a.Succeed()
	case r.ctx.Err() != nil: // closing is not the host's failure
		a.Cancel()
	case errors.Is(err, ErrRejected): // a full agent would pass a probe
		changed = a.Fail()
	default:
		changed = a.FailUntilProbed()
	}
	if !changed {
		return
	}
	if err != nil {
		r.scheduleProbe(a.Item)
		a.Item.failed.Send()
	}
	r.reportStateChanges(a.Item)
}

func (r *router) stateOf(h *host) (state HostState, backoff time.Duration) {
	status := r.selector.Status(h)
	if status.Down {
		state = HostDown
	}
	return state, status.Penalty
}

// reportStateChanges reports each change of a host's state once and in order. It holds
// no lock meanwhile, since a hook or a log handler may use the client.
func (r *router) reportStateChanges(h *host) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for !h.reporting {
		change := HostChange{Host: h.info, Client: r.name}
		change.State, change.Penalty = r.stateOf(h)
		if change.State == h.reportedState {
			return
		}
		if change.State == HostDown {
			change.Err = h.lastErr
		}
		h.reportedState, h.reporting = change.State, true
		func() {
			h.mu.Unlock()
			defer func() { h.mu.Lock(); h.reporting = false }()
			r.report(h, change)
		}()
	}
}

func (r *router) report(h *host, change HostChange) {
	switch {
	case change.State == HostUp:
		h.log.Info("rpcclient: host is up again", "host", h.info.String())
	case errors.Is(change.Err, ErrRejected):
		h.log.Warn("rpcclient: host is rejecting events", "host", h.info.String(), "error", change.Err)
	default:
		h.log.Warn("rpcclient: host is down", "host", h.info.String(), "error", change.Err)
	}
	if r.hooks.OnHostChange != nil {
		r.hooks.OnHostChange(change)
	}
}
