package rpcclient

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/hostselector"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/orderselector"
)

// A host is one destination of a router.
type host struct {
	info   hostselector.HostInfo
	sender sender
	log    *slog.Logger // limited for each host, so that one that flaps hides no other

	calls, failures, events, bytes atomic.Uint64

	mu         sync.Mutex // guards the fields below
	lastErr    error
	announced  HostState
	announcing bool
	probeTimer *time.Timer
}

func newHost(info hostselector.HostInfo, sender sender, s *settings) *host {
	return &host{info: info, sender: sender, log: ownlog.NewLimited(s.logger)}
}

func (h *host) close() error {
	h.mu.Lock()
	if h.probeTimer != nil {
		h.probeTimer.Stop()
	}
	h.mu.Unlock()
	return h.sender.close()
}

type attempt = orderselector.Attempt[*host]

// judge ends an attempt with its error, which may be nil.
func (r *router) judge(a attempt, err error) {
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
		r.discovery.refreshSoon(a.Item)
	}
	r.announce(a.Item)
}

func (r *router) stateOf(h *host) (state HostState, penalty time.Duration) {
	status := r.selector.Status(h)
	if status.Down {
		state = HostDown
	}
	return state, status.Penalty
}

// announce reports each change of a host's state once and in order. It holds
// no lock meanwhile, since a hook or a log handler may use the client.
func (r *router) announce(h *host) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for !h.announcing {
		change := HostChange{Host: h.info}
		if change.State, change.Penalty = r.stateOf(h); change.State == h.announced {
			return
		}
		if change.State == HostDown {
			change.Err = h.lastErr
		}
		h.announced, h.announcing = change.State, true
		func() {
			h.mu.Unlock()
			defer func() { h.mu.Lock(); h.announcing = false }()
			r.report(h, change)
		}()
	}
}

func (r *router) report(h *host, change HostChange) {
	switch {
	case change.State == HostUp:
		h.log.Info("rpcclient: host is back", "host", h.info.String())
	case errors.Is(change.Err, ErrRejected):
		h.log.Warn("rpcclient: host is rejecting events", "host", h.info.String(), "error", change.Err)
	default:
		h.log.Warn("rpcclient: host is down", "host", h.info.String(), "error", change.Err)
	}
	if r.hooks.OnHostChange != nil {
		r.hooks.OnHostChange(change)
	}
}
