package sourcerunner

import (
	"context"
	"errors"
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/processor"
)

// ErrNotRunning means that a source is not taking events just now.
var ErrNotRunning = errors.New("the source is not running")

// A putGate admits puts from outside the source while that is running.
type putGate struct {
	mu      sync.Mutex
	current *session // nil unless running
}

// A session tracks the puts in flight during one start of the source.
type session struct {
	closing  context.Context
	close    context.CancelFunc
	inFlight sync.WaitGroup
}

func (g *putGate) open() *session {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.current = &session{}
	g.current.closing, g.current.close = context.WithCancel(context.Background())
	return g.current
}

func (g *putGate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.current.close()
	g.current = nil
}

// enter returns nil if the gate is closed.
func (g *putGate) enter() *session {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current != nil {
		g.current.inFlight.Add(1)
	}
	return g.current
}

// Use calls put with the source's processor, and delays a stop of the source until that
// returns. It fails with [ErrNotRunning] if the source is not running, or if its stop
// interrupts put.
func (s *Source) Use(ctx context.Context, put func(context.Context, *processor.Processor) error) error {
	session := s.gate.enter()
	if session == nil {
		return ErrNotRunning
	}
	defer session.inFlight.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(session.closing, cancel)()
	err := put(ctx, s.Processor)
	if session.closing.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, component.ErrClosed)) {
		return ErrNotRunning
	}
	return err
}

// Component returns the source itself, for calls that may come at any time.
func (s *Source) Component() component.Source { return s.node.Component }
