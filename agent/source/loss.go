package source

import (
	"context"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// The reasons for which the network sources and exec lose data.
const (
	lossStopped           = "source_stopped"
	lossQueueFull         = "receive_queue_full"
	lossKernelDropped     = "kernel_dropped"
	lossConnectionRefused = "connection_refused"
	lossLineRefused       = "line_refused"
	lossTruncated         = "message_truncated"
	lossUnknownField      = "unknown_field"
)

// nextStepAfterLoss has the next step for the reasons that have a usual remedy.
var nextStepAfterLoss = map[string]string{
	lossStopped:           "Stop the senders before the agent, or raise --stop-timeout.",
	lossQueueFull:         "Fix any problem of the channel's sinks, or raise its capacity. UDP senders cannot be held back.",
	lossKernelDropped:     "Raise the sysctl net.core.rmem_max and restart the agent, or have the senders use TCP.",
	lossConnectionRefused: "Raise max-connections, or fix the TLS settings of the sender that the log names.",
	lossLineRefused:       "Raise max-line-length, or fix the encoding of the sender that the log names.",
}

const dropCounter = "EventDropCount"

// A dropReporter reports the loss of events whose sender cannot resend them.
type dropReporter struct {
	health     *component.Health
	goroutines *component.Goroutines
	dropped    *atomic.Int64
}

func newDropReporter(setup *component.Setup) dropReporter {
	return dropReporter{setup.Health, setup.Goroutines, setup.Counters.Counter(dropCounter)}
}

// put stores events or reports their loss. It returns after a panic too, so that
// its caller can report the loss of whatever else it has read.
func (d dropReporter) put(ctx context.Context, out component.Output, events []event.Event) error {
	err := errFailed
	d.goroutines.Run(func() { err = out.PutWait(ctx, events) })
	if err != nil {
		d.report(lossStopped, len(events), err)
	}
	return err
}

func (d dropReporter) report(reason string, events int, cause error) {
	d.dropped.Add(int64(events))
	d.health.ReportLoss(component.Loss{Reason: reason, Events: int64(events), NextStep: nextStepAfterLoss[reason]}, "dropped events", "error", cause)
}
