package sink

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/hostselector"
	"example.com/millrace/rpcclient"
)

const conditionHostsDown = "hosts_down"

// A hostWatcher raises a condition for hosts that are down. No call fails while the
// client can use another host. A host that rejects a batch counts as up, unless it
// forbids this sender.
type hostWatcher struct {
	health *component.Health
	client rpcclient.StatsReporter

	mu   sync.Mutex
	down map[hostselector.HostInfo]error
}

// onAttempt is called after each attempt, including the client's probes of hosts that are down.
func (w *hostWatcher) onAttempt(attempt rpcclient.Attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch err := attempt.Err; {
	case errors.Is(err, context.Canceled), errors.Is(err, rpcclient.ErrClosed):
		return
	case err != nil && !errors.Is(err, rpcclient.ErrRejected), errors.Is(err, rpcclient.ErrForbidden):
		w.down[attempt.Host] = &rpcclient.HostError{Host: attempt.Host, Err: err}
	case len(w.down) == 0:
		return
	default:
		delete(w.down, attempt.Host)
	}
	w.report()
}

// report also forgets the hosts that have left DNS.
func (w *hostWatcher) report() {
	hosts := w.client.Stats().Hosts
	stillDown := map[hostselector.HostInfo]error{}
	var errs []error
	for _, host := range hosts {
		if err := w.down[host.Host]; err != nil {
			stillDown[host.Host], errs = err, append(errs, err)
		}
	}
	w.down = stillDown
	// With one host the sink itself fails, so the condition would add nothing.
	if len(errs) == 0 || len(hosts) == 1 {
		w.health.Clear(conditionHostsDown)
		return
	}
	w.health.Raise(component.Condition{
		Kind: conditionHostsDown, Summary: fmt.Sprintf("%d of %d hosts down", len(errs), len(hosts)), Err: errors.Join(errs...),
		NextStep: "Start the agents on those hosts, or remove them from hosts. The others take the events meanwhile.",
	})
}
