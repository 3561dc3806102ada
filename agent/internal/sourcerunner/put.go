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

// A session tracks the puts from outside the source, during one start of it.
type session struct {
	closing  context.Context
	close    context.CancelFunc
	inFlight sync.WaitGroup
}

func (s *Source) setSession(next *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = next
}

// joinSession adds a put to the current session. It returns nil if there is none.
func (s *Source) joinSession() *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		s.session.inFlight.Add(1)
	}
	return s.session
}

// Use calls put with the source's processor, and delays a stop of the source until that
// returns. It fails with [ErrNotRunning] if the source is not running, or if its stop
// interrupts put.
func (s *Source) Use(ctx context.Context, put func(context.Context, *processor.Processor) error) error {
	session := s.joinSession()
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
