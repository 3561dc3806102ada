package rpcclient

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/millrace/internal/rpc/transport"
)

// scheduleProbe arranges for h to be tested when its backoff ends.
func (r *router) scheduleProbe(h *host) {
	h.mu.Lock()
	defer h.mu.Unlock()
	status := r.selector.Status(h)
	switch {
	case !status.AwaitsProbe || r.ctx.Err() != nil:
	case h.probeTimer == nil:
		h.probeTimer = time.AfterFunc(status.Penalty, func() { r.spawn(func() { r.probe(h) }) })
	default:
		h.probeTimer.Reset(status.Penalty)
	}
}

func (r *router) probe(h *host) {
	if a, due := r.selector.BeginProbe(h); due {
		r.runProbe(a)
	}
}

// checkSilentHost finds out in the background whether h, which a caller has stopped
// waiting for, responds within the client's own timeouts.
func (r *router) checkSilentHost(h *host) {
	if h.checking.Swap(true) {
		return
	}
	r.spawn(func() {
		defer h.checking.Store(false)
		if a, ok := r.selector.Begin(h); ok {
			r.runProbe(a)
		}
	})
}

func (r *router) runProbe(a attempt) {
	h, started := a.Item, time.Now()
	err := h.probe(r.ctx)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, transport.ErrMoved) {
		a.Cancel()
		return
	}
	r.reportAttempt(r.ctx, Attempt{Host: h.info, Start: started, Err: err})
	r.recordResult(a, err)
}

// Probe returns nil if one of the client's agents responds to a call with no events.
// It changes no host's state.
func (r *router) Probe(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	hosts := r.hosts()
	results := make(chan *HostError, len(hosts))
	var probes sync.WaitGroup
	defer probes.Wait()
	defer cancel()
	for _, h := range hosts { // all at once, so that a hung host does not delay the others
		probes.Go(func() { results <- &HostError{Host: h.info, Err: h.probe(ctx)} })
	}
	var failures []error
	for range hosts {
		result := <-results
		if result.Err == nil {
			return nil
		}
		failures = append(failures, result)
	}
	return fmt.Errorf("rpcclient: no agent responded: %w", errors.Join(failures...))
}
