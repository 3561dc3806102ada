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
	current *admission // nil unless running
}

// An admission is the puts of one start of the source.
type admission struct {
	closing  context.Context
	close    context.CancelFunc
	inFlight sync.WaitGroup
}

func (g *putGate) open() *admission {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.current = &admission{}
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
func (g *putGate) enter() *admission {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current != nil {
		g.current.inFlight.Add(1)
	}
	return g.current
}

// Use calls put with the source's processor, and holds up a stop of the source until
// that returns. It fails with [ErrNotRunning] if the source is not running, or if its
// stop interrupts put.
func (s *Source) Use(ctx context.Context, put func(context.Context, *processor.Processor) error) error {
	admission := s.gate.enter()
	if admission == nil {
		return ErrNotRunning
	}
	defer admission.inFlight.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(admission.closing, cancel)()
	err := put(ctx, s.processor)
	if admission.closing.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, component.ErrClosed)) {
		return ErrNotRunning
	}
	return err
}

// Processor returns the source's processor, for an agent that is not running.
func (s *Source) Processor() *processor.Processor { return s.processor }
