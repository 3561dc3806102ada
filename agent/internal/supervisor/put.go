package supervisor

import (
	"context"
	"errors"

	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/processor"
	"example.com/millrace/agent/internal/sourcerunner"
	"example.com/millrace/event"
)

// Put sends copies of events through the named source's processor.
func (s *Supervisor) Put(ctx context.Context, name string, events []event.Event) error {
	return s.UseSource(ctx, name, func(ctx context.Context, p *processor.Processor) error { return p.PutCopies(ctx, events) })
}

// UseSource calls put with the named source's processor, once that is running, and
// again if a reload interrupts it.
func (s *Supervisor) UseSource(ctx context.Context, name string, put func(context.Context, *processor.Processor) error) error {
	for {
		now := s.current()
		if now.draining {
			return ErrStopped
		}
		source := lifecycle.Named(now.flow.sources, name)
		if source == nil {
			return s.noSuch(lifecycle.SourceRole, name)
		}
		if err := source.Use(ctx, put); !errors.Is(err, sourcerunner.ErrNotRunning) {
			return err
		}
		select {
		case <-now.changed:
		case <-s.stopping:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
