package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/millrace/internal/plural"
)

// drainCheckInterval is how often a drain looks at its channels.
const drainCheckInterval = 50 * time.Millisecond

// drain runs the started sinks until they have nothing more to deliver.
func (s *Supervisor) drain(ctx context.Context) error {
	if ctx.Err() == nil {
		for _, c := range s.flow.undrained() {
			c.Log.Warn("no sink drains this channel, so its events will not be delivered")
		}
	}
	if err := s.supervise(ctx, time.Tick(drainCheckInterval)); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return s.flow.interruption(ctx)
	}
	errs := []error{s.flow.finishSinks(ctx, s.scheduleFromNow())}
	for _, c := range s.flow.undrained() {
		errs = append(errs, fmt.Errorf("%s has no sink, and still has %s: add a sink to drain it", c, plural.Count(c.Fill().Events, "event")))
	}
	return errors.Join(errs...)
}

func (f *flow) hasSink(c *channel) bool {
	return slices.ContainsFunc(f.sinks, func(s *sink) bool { return s.Channel == c })
}

// undrained returns the channels that have events and no sink.
func (f *flow) undrained() []*channel {
	return where(f.channels, func(c *channel) bool { return !f.hasSink(c) && c.Fill().Events > 0 })
}

// isDrained reports whether the sinks have delivered all that they can reach.
func (f *flow) isDrained() bool {
	return !slices.ContainsFunc(f.channels, func(c *channel) bool {
		return !c.IsOpen() || c.IsBroken() || (f.hasSink(c) && c.Fill().Events > 0)
	})
}

// finishSinks closes the sinks, however long that takes: it may be what gives their
// files their final names, and a drain has no stop timeout.
func (f *flow) finishSinks(ctx context.Context, s schedule) error {
	for _, sink := range f.sinks {
		sink.BeginClose(ctx, time.Time{})
	}
	f.stopRunners(ctx, nil, s.at(sinksDrainedBy), s.at(sinksClosedBy), time.Time{})
	var errs []error
	for _, sink := range f.sinks {
		closed, err := sink.WaitClosed(ctx, time.Time{})
		if !closed {
			return fmt.Errorf("the drain was interrupted before %s had closed: %w", sink, context.Cause(ctx))
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// interruption returns an error that describes what was left to drain when ctx ended.
func (f *flow) interruption(ctx context.Context) error {
	errs := []error{fmt.Errorf("the drain was interrupted: %w", context.Cause(ctx))}
	for _, c := range f.channels {
		if events := c.Fill().Events; !c.IsOpen() {
			errs = append(errs, fmt.Errorf("%s was not open", c))
		} else if events > 0 {
			errs = append(errs, fmt.Errorf("%s still held %s", c, plural.Count(events, "event")))
		}
	}
	for _, s := range f.sinks {
		if err := s.Status().Err; err != nil {
			errs = append(errs, fmt.Errorf("%s was failing: %w", s, err))
		}
	}
	return errors.Join(errs...)
}

func (s *Supervisor) reportDeadLetters() {
	if events := s.deadLetters.Usage().Events; events > 0 {
		s.log.Warn("dead letters remain; run millrace replay to send them again", "events", events, "file", s.deadLetters.Path)
	}
}
