// Package sinkrunner moves events from channels to sinks. It owns the transactions,
// and so it is where a take is committed, a failed write is tried again, and an event
// that a sink refuses is dead-lettered.
package sinkrunner

import (
	"context"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/internal/pace"
)

// A Runner is one goroutine that runs the transactions of a group's sinks, in the order
// that its processor chooses. Status and Replays are safe for concurrent use, and the
// other exported methods may be called only by the supervisor.
type Runner struct {
	node    *loader.Group
	panics  lifecycle.Panics
	sinks   []*Sink
	inputs  []*input
	inputOf []*input // by sink
	wake    pace.Signal
	replays chan ReplayRequest

	// Only the runner's goroutine uses these.
	deliveries []*delivery // by sink
	failed     []error     // by sink, in this round

	// Only the supervisor uses these.
	task *lifecycle.Task
	stop chan stopRequest // nil unless running
}

// New returns a runner that is stopped. sinks includes those of the group.
func New(node *loader.Group, sinks []*Sink, panics lifecycle.Panics) *Runner {
	r := &Runner{
		node: node, panics: panics, failed: make([]error, len(node.Sinks)),
		wake: pace.NewSignal(), replays: make(chan ReplayRequest),
	}
	for _, member := range node.Sinks {
		s := lifecycle.Named(sinks, member.Name)
		i := slices.Index(r.Channels(), s.Channel)
		if i < 0 {
			i, r.inputs = len(r.inputs), append(r.inputs, &input{channel: s.Channel, backoff: lifecycle.NewBackoff()})
		}
		r.sinks, r.inputOf = append(r.sinks, s), append(r.inputOf, r.inputs[i])
	}
	node.Goroutines.OnPanic(func(err *component.PanicError) { panics.Report(node.Log, "sink group "+node.Name, err) })
	return r
}

// Sinks returns the group's sinks, in configuration order.
func (r *Runner) Sinks() []*Sink { return r.sinks }

// Channels returns the channels that the group drains.
func (r *Runner) Channels() (channels []*channelrunner.Channel) {
	for _, in := range r.inputs {
		channels = append(channels, in.channel)
	}
	return channels
}

// SameAs reports whether r can keep running in place of other, which a reload has built.
func (r *Runner) SameAs(other *Runner) bool {
	return r.node.Name == other.node.Name && r.node.Fingerprint == other.node.Fingerprint && slices.Equal(r.sinks, other.sinks)
}

// IsRunning reports whether Start has come after the last BeginStop.
func (r *Runner) IsRunning() bool { return r.stop != nil }

// Start begins to deliver. draining says that the channels will get no more events.
func (r *Runner) Start(ctx context.Context, draining bool) {
	stop := make(chan stopRequest, 1)
	r.stop = stop
	var previous []*lifecycle.Task
	for _, s := range r.sinks {
		previous = append(previous, s.last)
	}
	r.task = lifecycle.Spawn(ctx, func(ctx context.Context) {
		r.deliveries = nil
		for _, s := range r.sinks {
			s.wake = r.wake
			s.watchForCrash(ctx)
			if s.newProber != nil {
				go s.probeWhileFailing(ctx)
			}
			d := newDelivery(s, s.Channel.NewConsumer(r.wake), r.wake)
			d.draining = draining
			r.deliveries = append(r.deliveries, d)
			defer d.close(ctx)
		}
		r.run(ctx, stop)
	}, previous...)
	for _, s := range r.sinks {
		s.last = r.task
	}
}

// BeginStop asks the runner to stop as soon as it is idle. If it is still busy at
// drainBy, it stops after its current transaction.
func (r *Runner) BeginStop(drainBy time.Time) {
	if r.IsRunning() {
		r.stop <- stopRequest{by: drainBy, halfway: time.Now().Add(time.Until(drainBy) / 2)}
		r.stop = nil
	}
}

// Interrupt waits until at for the runner to stop. If it has not, its sinks' calls are
// cancelled, and told to return by deadline. It does nothing once ctx has ended.
func (r *Runner) Interrupt(ctx context.Context, at, deadline time.Time) {
	if !r.task.Wait(ctx, at) && ctx.Err() == nil {
		r.task.Stop(deadline)
	}
}

// WaitStopped waits for the runner to stop, until deadline or the end of ctx.
func (r *Runner) WaitStopped(ctx context.Context, deadline time.Time) { r.task.Wait(ctx, deadline) }

// HasStopped reports whether the runner no longer uses its sinks.
func (r *Runner) HasStopped() bool { return r.task.HasEnded() }

func (r *Runner) run(ctx context.Context, stop <-chan stopRequest) {
	attempt := func(position int) error { return r.attempt(ctx, position) }
	var drain stopRequest
	r.openSinks(ctx)
	for ctx.Err() == nil {
		// A stop is noticed before the round, since only a round that began after the sources
		// stopped can show that the channels are empty for good.
		select {
		case drain = <-stop:
		default:
		}
		if r.mustStop(drain) {
			return
		}
		moved := r.round(attempt)
		unblocked := r.maintain(ctx)
		if unblocked || moved {
			select {
			case request := <-r.replays:
				r.replay(ctx, request)
			default:
			}
			continue
		}
		if drain.received() && !r.mustKeepTrying() {
			return
		}
		if r.openSinks(ctx) {
			continue
		}
		select {
		case <-r.wake:
		case <-lifecycle.At(lifecycle.Earlier(r.dueAt(), drain.by)):
		case request := <-r.replays:
			r.replay(ctx, request)
		case drain = <-stop:
		case <-ctx.Done():
		}
	}
}

// A stopRequest tells a runner how long it may keep draining.
type stopRequest struct {
	by time.Time // zero until a stop is requested
	// A sink with open batches stops taking at halfway, and has the remaining time to
	// finish them.
	halfway time.Time
}

func (s stopRequest) received() bool { return !s.by.IsZero() }

// mustStop reports whether the time for draining is over.
func (r *Runner) mustStop(drain stopRequest) bool {
	if slices.ContainsFunc(r.deliveries, func(d *delivery) bool { return d.deferred.len() > 0 }) {
		drain.by = drain.halfway
	}
	return drain.received() && !time.Now().Before(drain.by)
}

// mustKeepTrying reports whether some events would be lost unless a failing sink recovers.
func (r *Runner) mustKeepTrying() bool {
	return slices.ContainsFunc(r.inputs, func(in *input) bool { return in.outcome != foundEmpty && in.channel.CannotSave() })
}

// maintain runs each delivery's maintenance, and reports whether any sink is no longer
// blocked.
func (r *Runner) maintain(ctx context.Context) (unblocked bool) {
	for i, d := range r.deliveries {
		in, wasBlocked := r.inputOf[i], d.blocked
		d.maintain(ctx, in.outcome != served)
		if wasBlocked && !d.blocked {
			in.endBackoff()
			unblocked = true
		}
	}
	return unblocked
}

// openSinks tries the closed sinks that are due, and reports whether any that had failed
// opened. A standby that is slow to refuse must not delay events, so after the start
// this is called only when the runner is idle.
func (r *Runner) openSinks(ctx context.Context) (opened bool) {
	for i, s := range r.sinks {
		if s.open || ctx.Err() != nil {
			continue
		}
		hadFailed := s.openFailed
		err := s.ensureOpen(ctx)
		if err == nil && hadFailed {
			r.inputOf[i].endBackoff()
			opened = true
		}
	}
	return opened
}

// dueAt returns when something is to be tried again, or zero if there are only events
// to wait for.
func (r *Runner) dueAt() (first time.Time) {
	for _, in := range r.inputs {
		first = lifecycle.Earlier(first, in.retryAt)
	}
	for _, d := range r.deliveries {
		first = lifecycle.Earlier(first, d.dueAt())
		if d.sink.downErr != nil {
			first = lifecycle.Earlier(first, d.sink.reopenAt)
		}
	}
	return first
}

// Status returns a snapshot of each sink.
func (r *Runner) Status() (sinks []component.Status) {
	for _, s := range r.sinks {
		status := s.Status()
		status.Channels, status.Chooser, status.Group = []string{s.Channel.Name}, r.node.Type, r.node.Name
		sinks = append(sinks, status)
	}
	return sinks
}
