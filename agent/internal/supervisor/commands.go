package supervisor

import (
	"cmp"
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

const anyRole = "component"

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

// connectTaps gives each new component of f the tap point of its role and name, before it
// starts. So a tap outlives the components that a reload replaces.
func (s *Supervisor) connectTaps(f *flow) {
	for _, u := range f.units() {
		if u.Tap == nil {
			u.Tap = cmp.Or(s.taps[u.String()], new(tap.Point))
			s.taps[u.String()] = u.Tap
		}
	}
}

// TapPoint returns the point of the component with that name, which may follow its role and
// a colon, as in "sink:out".
func (s *Supervisor) TapPoint(name string) (*tap.Point, error) {
	var matches []string
	var point *tap.Point
	for _, u := range s.current().flow.units() {
		if qualified := u.Role + ":" + u.Name; name == u.Name || name == qualified {
			point, matches = u.Tap, append(matches, qualified)
		}
	}
	switch len(matches) {
	case 0:
		return nil, s.noSuch(anyRole, name)
	case 1:
		return point, nil
	}
	return nil, fmt.Errorf("several components are named %q: give one of %s", name, strings.Join(matches, ", "))
}

// noSuch returns the error for an unknown name, which lists the names in that role.
func (s *Supervisor) noSuch(role, name string) error {
	var known []string
	for _, u := range s.current().flow.units() {
		if role == u.Role || role == anyRole {
			known = append(known, u.Name)
		}
	}
	if len(known) == 0 {
		return fmt.Errorf("agent %s has no %s %q", s.name, role, name)
	}
	slices.Sort(known)
	return fmt.Errorf("agent %s has no %s %q; it has %s", s.name, role, name, strings.Join(slices.Compact(known), ", "))
}

// Channels returns the named channels, or all if there are no names.
func (s *Supervisor) Channels(names ...string) ([]*channel, error) {
	all := s.current().flow.channels
	for _, name := range names {
		if lifecycle.Named(all, name) == nil {
			return nil, s.noSuch(lifecycle.ChannelRole, name)
		}
	}
	return where(all, func(c *channel) bool { return len(names) == 0 || slices.Contains(names, c.Name) }), nil
}

// Channel returns the named channel.
func (s *Supervisor) Channel(_ context.Context, name string) (*channel, error) {
	if c := lifecycle.Named(s.current().flow.channels, name); c != nil {
		return c, nil
	}
	return nil, s.noSuch(lifecycle.ChannelRole, name)
}

// Seeker returns the named source, if it can move its positions.
func (s *Supervisor) Seeker(name string) (component.Seeker, error) {
	source := lifecycle.Named(s.current().flow.sources, name)
	if source == nil {
		return nil, s.noSuch(lifecycle.SourceRole, name)
	}
	if seeker, ok := source.Component().(component.Seeker); ok {
		return seeker, nil
	}
	return nil, fmt.Errorf("%s is of type %s, which cannot rewind or skip", source, source.Type)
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
		c, err := s.Channel(ctx, name)
		if err != nil {
			return err
		}
		defer s.launch(running, s.flow)
		skipped, err = c.Skip(ctx, count, s.deadLetters, func() error { return s.flow.stopSinksOf(running, c) })
		for _, sink := range s.flow.sinks {
			if skipped > 0 && sink.Channel == c {
				sink.NoteSkip()
			}
		}
		return err
	})
	return skipped, err
}

func (f *flow) stopSinksOf(ctx context.Context, c *channel) error {
	users := &flow{runners: where(f.usersOf(c).runners, (*runner).IsRunning)}
	now := time.Now()
	users.stopRunners(ctx, nil, now.Add(skipGrace), now.Add(2*skipGrace), now.Add(skipTimeout))
	if ctx.Err() != nil {
		return ErrStopped
	}
	if blocked := users.blockedSinks(); len(blocked) > 0 {
		return fmt.Errorf("%s did not stop when it was cancelled, and may still have the oldest events of %s in an open transaction, so nothing was skipped: "+
			"stop the agent, and run this again with -n and -f", blocked[0], c)
	}
	return nil
}
