package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/tap"
)

// Before a skip, a sink's call has skipGrace to return, and is then cancelled.
const (
	skipGrace   = time.Second
	skipTimeout = 5 * time.Second
)

func (f *flow) units() (units []*lifecycle.Unit) {
	for _, s := range f.sources {
		units = append(units, s.Unit)
	}
	for _, c := range f.channels {
		units = append(units, c.Unit)
	}
	for _, s := range f.sinks {
		units = append(units, s.Unit)
	}
	return units
}

// connectTaps gives each new component of f the tap point of its name, before it starts.
func (s *Supervisor) connectTaps(f *flow) {
	for _, u := range f.units() {
		if u.Tap == nil {
			u.Tap = s.taps.Named(u.String())
		}
	}
}

// TapPoint returns the point of the component with that name, which may follow its role and
// a colon, as in "sink:out".
func (s *Supervisor) TapPoint(name string) (*tap.Point, error) {
	var all, matches []string
	var point *tap.Point
	for _, u := range s.current().flow.units() {
		qualified := strings.Replace(u.String(), " ", ":", 1)
		all = append(all, u.Name)
		if name == u.Name || name == qualified {
			point, matches = u.Tap, append(matches, qualified)
		}
	}
	switch len(matches) {
	case 0:
		return nil, s.noSuch("component", name, all)
	case 1:
		return point, nil
	}
	return nil, fmt.Errorf("several components are named %q: give one of %s", name, strings.Join(matches, ", "))
}

func (s *Supervisor) noSuch(role, name string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("agent %s has no %s %q", s.name, role, name)
	}
	slices.Sort(known)
	return fmt.Errorf("agent %s has no %s %q; it has %s", s.name, role, name, strings.Join(slices.Compact(known), ", "))
}

// Channels returns the named channels, or all if there are no names.
func (s *Supervisor) Channels(names ...string) ([]*channel, error) {
	all := s.current().flow.channels
	var known []string
	for _, c := range all {
		known = append(known, c.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, s.noSuch(lifecycle.ChannelRole, name, known)
		}
	}
	return where(all, func(c *channel) bool { return len(names) == 0 || slices.Contains(names, c.Name) }), nil
}

// Seeker returns the named source, if it can move its positions.
func (s *Supervisor) Seeker(name string) (component.Seeker, error) {
	var known []string
	for _, source := range s.current().flow.sources {
		seeker, ok := source.Component().(component.Seeker)
		switch {
		case source.Name != name:
			known = append(known, source.Name)
		case ok:
			return seeker, nil
		default:
			return nil, fmt.Errorf("%s is of type %s, which cannot rewind or skip", source, source.Status().Type)
		}
	}
	return nil, s.noSuch(lifecycle.SourceRole, name, known)
}

// enqueue gives work to the supervisor's goroutine, so that no other change overlaps it. It
// returns once work has begun, or cannot. The channel receives the result.
func (s *Supervisor) enqueue(ctx context.Context, work func(running context.Context) error) <-chan error {
	result := make(chan error, 1)
	select {
	case s.commands <- func(running context.Context) { result <- work(running) }:
	case <-s.stopping:
		result <- ErrStopped
	case <-ctx.Done():
		result <- ctx.Err()
	}
	return result
}

// Skip moves up to count events from the head of a channel to the dead-letter file. The
// head is usually in the transaction of a sink that retries or hangs, so the channel's
// sinks are interrupted, and then started again.
func (s *Supervisor) Skip(ctx context.Context, name string, count int64) (skipped int64, err error) {
	err = <-s.enqueue(ctx, func(running context.Context) error {
		named, err := s.Channels(name)
		if err != nil {
			return err
		}
		defer s.launch(running, s.flow)
		skipped, err = named[0].Skip(ctx, count, s.deadLetters, func() error { return s.flow.stopSinksOf(running, named[0]) })
		for _, sink := range s.flow.sinks {
			if skipped > 0 && sink.Channel == named[0] {
				sink.NoteSkip()
			}
		}
		return err
	})
	return skipped, err
}

func (f *flow) stopSinksOf(ctx context.Context, c *channel) error {
	runners := where(f.runners, func(r *runner) bool { return r.IsRunning() && slices.Contains(r.Channels(), c) })
	now := time.Now()
	for _, r := range runners {
		r.BeginStop(now)
	}
	for _, r := range runners {
		r.Interrupt(ctx, now.Add(skipGrace), now.Add(2*skipGrace))
	}
	for _, r := range runners {
		r.WaitStopped(ctx, now.Add(skipTimeout))
	}
	if ctx.Err() != nil {
		return ErrStopped
	}
	if held := (&flow{runners: runners}).heldSinks(); len(held) > 0 {
		return fmt.Errorf("%s did not return when it was cancelled, and may hold the head of %s, so nothing was skipped: "+
			"stop the agent, and run this again with -n and -f", held[0], c)
	}
	return nil
}

// Skip is like [Supervisor.Skip], and opens the channel.
func (o Offline) Skip(ctx context.Context, name string, count int64) (int64, error) {
	c, err := o.openChannel(ctx, name)
	if err != nil {
		return 0, err
	}
	return c.Skip(ctx, count, o.deadLetters, func() error { return nil })
}

func (o Offline) openChannel(ctx context.Context, name string) (*channel, error) {
	named, err := o.Channels(name)
	if err != nil {
		return nil, err
	}
	if named[0].IsOpen() {
		return named[0], nil
	}
	return named[0], named[0].Open(ctx)
}

// UseChannel calls put with the named channel.
func (s *Supervisor) UseChannel(_ context.Context, name string, put func(*channel) error) error {
	named, err := s.Channels(name)
	if err != nil {
		return err
	}
	return put(named[0])
}

// UseChannel opens the named channel, and calls put with it.
func (o Offline) UseChannel(ctx context.Context, name string, put func(*channel) error) error {
	c, err := o.openChannel(ctx, name)
	if err != nil {
		return err
	}
	return put(c)
}
