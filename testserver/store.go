package testserver

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"example.com/millrace/event"
)

// A store records what has reached a server.
type store struct {
	mu      sync.Mutex
	events  []event.Event
	calls   []int
	changed chan struct{} // closed at the next change; nil if nobody waits
}

// Events returns a copy of the stored events, in the order in which they were stored.
func (s *Server) Events() []event.Event {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	events := slices.Clone(s.store.events)
	for i, e := range events {
		events[i] = e.Clone()
	}
	return events
}

// Wait returns [Server.Events] once at least n are stored. If ctx ends first, it
// returns those that are, and an error.
func (s *Server) Wait(ctx context.Context, n int) ([]event.Event, error) {
	err := s.store.wait(ctx, n, "events", func() int { return len(s.store.events) })
	return s.Events(), err
}

// Calls returns the number of events in each call that has arrived, whether or
// not they were stored. It leaves out clients' probes, which have none.
func (s *Server) Calls() []int {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return slices.Clone(s.store.calls)
}

// WaitCalls returns once [Server.Calls] would list at least n, or ctx ends. Each
// of them has been given its fault by then, so a test can act while they hang.
func (s *Server) WaitCalls(ctx context.Context, n int) error {
	return s.store.wait(ctx, n, "calls", func() int { return len(s.store.calls) })
}

func (s *store) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (s *store) wait(ctx context.Context, want int, what string, count func() int) error {
	for {
		s.mu.Lock()
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		have, changed := count(), s.changed
		s.mu.Unlock()
		if have >= want {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("testserver: got %d of %d %s: %w", have, want, what, ctx.Err())
		}
	}
}
