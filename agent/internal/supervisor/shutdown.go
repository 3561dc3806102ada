package supervisor

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/millrace/internal/pace"
)

// A schedule holds the deadlines for the stages of one stop. Components see only their
// own deadlines.
type schedule struct {
	began   time.Time
	timeout time.Duration
}

// Each stage ends by this fraction of the stop timeout.
const (
	sourcesStoppedBy = 0.3
	sinksDrainedBy   = 0.5
	sinksClosedBy    = 0.65
	channelsClosedBy = 0.9
	sourcesClosedBy  = 0.98
	// cannotSaveDelay is how much longer sinks get if a channel cannot save its events.
	cannotSaveDelay = 0.2
	// ackWait is how long a source whose channels stay open waits for acknowledgements.
	ackWait = 0.2
	// margin is the least time to act on a deadline.
	margin = 0.03
)

const flushCheckInterval = 5 * time.Millisecond

func (s schedule) part(fraction float64) time.Duration {
	return time.Duration(fraction * float64(s.timeout)).Round(time.Microsecond)
}

func (s schedule) at(fraction float64) time.Time { return s.began.Add(s.part(fraction)) }

// shutdown stops every component of f: sources, then sinks, then channels. Finally it
// closes the sources that were waiting for their batches to become safe. The runners in
// draining empty their channels first, and the others only finish the batch in flight.
// The error reports channels that may have lost events.
//
// If ctx ends, shutdown returns at once, and another call finishes the job. That way
// a stop has all of its time, whatever it interrupts.
func (f *flow) shutdown(ctx context.Context, s schedule, draining []*runner) error {
	f.stopSources(ctx, s)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	f.flushChannels(ctx, s)
	f.stopSinks(ctx, s, draining)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := f.closeChannels(ctx, s)
	if ctx.Err() == nil {
		f.closeSources(ctx, s)
	}
	return err
}

func (f *flow) stopSources(ctx context.Context, s schedule) {
	for _, source := range f.sources {
		source.BeginStop(s.at(sourcesStoppedBy - margin))
	}
	for _, source := range f.sources {
		if !source.Wait(ctx, s.at(sourcesStoppedBy)) && ctx.Err() == nil {
			source.Log.Error("source did not stop in time; no longer waiting for it")
		}
	}
}

// flushChannels makes the channels start saving while the sinks are still running, so
// that a save does not depend on the time left at the end. It waits until each save has
// finished or failed.
func (f *flow) flushChannels(ctx context.Context, s schedule) {
	for _, c := range f.channels {
		c.Flush()
	}
	isSaving := func(c *channel) bool { return c.Fill().Unsaved > 0 && !c.CannotSave() }
	for slices.ContainsFunc(f.channels, isSaving) && time.Now().Before(s.at(sinksDrainedBy-margin)) {
		if !pace.Sleep(ctx, flushCheckInterval) {
			return
		}
	}
}

func (f *flow) stopSinks(ctx context.Context, s schedule, draining []*runner) {
	drainedBy, closedBy := s.at(sinksDrainedBy), s.at(sinksClosedBy)
	if slices.ContainsFunc(f.channels, (*channel).CannotSave) {
		drainedBy, closedBy = s.at(sinksDrainedBy+cannotSaveDelay), s.at(sinksClosedBy+cannotSaveDelay)
	}
	closeDeadline := closedBy.Add(-s.part(margin))
	for _, sink := range f.sinks {
		sink.BeginClose(ctx, closeDeadline)
	}
	f.stopRunners(ctx, draining, drainedBy, closeDeadline, closedBy)
	for _, sink := range f.sinks {
		if closed, _ := sink.WaitClosed(ctx, closedBy); !closed && ctx.Err() == nil {
			sink.Log.Error("sink did not stop in time; no longer waiting for it, and its events stay in the channel")
		}
	}
}

// stopRunners lets the draining runners go on until cancelAt. Calls to sinks that are then
// in progress are cancelled, and told to return by returnBy. It waits until deadline, or
// for as long as it takes if that is zero.
func (f *flow) stopRunners(ctx context.Context, draining []*runner, cancelAt, returnBy, deadline time.Time) {
	for _, r := range f.runners {
		if slices.Contains(draining, r) {
			r.BeginStop(cancelAt)
		} else {
			r.BeginStop(time.Now())
		}
	}
	for _, r := range f.runners {
		r.Interrupt(ctx, cancelAt, returnBy)
	}
	for _, r := range f.runners {
		r.WaitStopped(ctx, deadline)
	}
}

func (f *flow) closeChannels(ctx context.Context, s schedule) error {
	var waits []func(time.Time) error
	for _, c := range f.channels {
		waits = append(waits, c.BeginClose(ctx, s.at(channelsClosedBy)))
	}
	var errs []error
	for i, wait := range waits {
		errs = append(errs, wait(s.at(channelsClosedBy+margin)))
		f.channels[i].MarkStopped()
	}
	return errors.Join(errs...)
}

// closeSources allows the sources some time even if a save has overrun the timeout.
func (f *flow) closeSources(ctx context.Context, s schedule) {
	deadline := s.at(sourcesClosedBy)
	if soonest := time.Now().Add(s.part(margin)); deadline.Before(soonest) {
		deadline = soonest
	}
	safeBy := time.Now().Add(min(s.part(ackWait), time.Until(deadline)/2))
	for _, source := range f.sources {
		source.BeginClose(ctx, safeBy, deadline)
	}
	for _, source := range f.sources {
		source.Wait(ctx, deadline) // if it is late, the next start reads some events again
	}
}
