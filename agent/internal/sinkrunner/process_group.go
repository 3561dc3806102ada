package sinkrunner

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/lifecycle"
)

// An input is one of a group's channels.
type input struct {
	channel *channelrunner.Channel
	outcome outcome // in this round
	// After a round in which no sink would take its events, an input backs off.
	retryAt time.Time
	backoff *backoff.ExponentialBackOff
}

type outcome int

const (
	unserved outcome = iota
	served
	foundEmpty
	backingOff
)

// round serves each of the group's channels at most once, so that a busy one cannot
// starve another, whatever the processor prefers. It reports whether any events moved.
func (r *Runner) round(attempt func(int) error) (moved bool) {
	clear(r.failed)
	for _, in := range r.inputs {
		in.outcome = unserved
		if !in.retryAt.IsZero() && time.Now().Before(in.retryAt) {
			in.outcome = backingOff
		}
	}
	for waiting := r.unserved(); waiting > 0; {
		before := waiting
		succeeded := r.process(attempt)
		waiting = r.unserved()
		if !succeeded || waiting == before {
			break
		}
	}
	for _, in := range r.inputs {
		in.updateBackoff()
		moved = moved || in.outcome == served
	}
	return moved
}

// process reports whether the processor found a sink to take events. The sinks
// report their own failures.
func (r *Runner) process(attempt func(int) error) (succeeded bool) {
	err := lifecycle.Guard(func() error {
		succeeded = r.node.Component.Process(attempt) == nil
		return nil
	})
	if err != nil {
		r.panics.Report(r.node.Log, "sink group "+r.node.Name, err)
	}
	return succeeded
}

func (r *Runner) unserved() (n int) {
	for _, in := range r.inputs {
		if in.outcome == unserved {
			n++
		}
	}
	return n
}

// attempt tries the sink at position. If this round has already served its channel or
// found it empty, attempt returns ErrIdle without reading the channel again. Otherwise
// an event that arrived just after the first sink found none would go to a standby.
func (r *Runner) attempt(ctx context.Context, position int) error {
	in := r.inputOf[position]
	if in.outcome != unserved || ctx.Err() != nil {
		return component.ErrIdle
	}
	if err := r.failed[position]; err != nil {
		return err
	}
	err := r.deliveries[position].attempt(ctx)
	switch {
	case err == nil:
		in.outcome = served
	case errors.Is(err, component.ErrIdle):
		in.outcome = foundEmpty
	default:
		r.failed[position] = err
	}
	return err
}

func (in *input) updateBackoff() {
	switch {
	case in.outcome == unserved:
		in.retryAt = time.Now().Add(in.backoff.NextBackOff())
	case in.outcome != backingOff && !in.retryAt.IsZero():
		in.endBackoff()
	}
}

func (in *input) endBackoff() {
	in.retryAt = time.Time{}
	in.backoff.Reset()
}
