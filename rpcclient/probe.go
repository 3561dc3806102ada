package rpcclient

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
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
	a, due := r.selector.BeginProbe(h)
	if !due {
		return
	}
	started := time.Now()
	err := h.sender.probe(r.ctx)
	if errors.Is(err, errors.ErrUnsupported) {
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
		probes.Go(func() { results <- &HostError{Host: h.info, Err: h.sender.probe(ctx)} })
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
