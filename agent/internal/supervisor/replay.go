package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/processor"
	"example.com/millrace/agent/internal/sinkrunner"
)

// Has returns an error unless the agent has a component with that role and name.
func (s *Supervisor) Has(role, name string) error {
	f := s.current().flow
	if role == lifecycle.SinkRole && lifecycle.Named(f.sinks, name) != nil ||
		role == lifecycle.ChannelRole && lifecycle.Named(f.channels, name) != nil ||
		role == lifecycle.SourceRole && lifecycle.Named(f.sources, name) != nil {
		return nil
	}
	return fmt.Errorf("agent %s has no %s %q", s.name, role, name)
}

// DeadLetterStores returns the stores of the sinks that have one, by the sinks' names.
func (s *Supervisor) DeadLetterStores() map[string]component.DeadLetterStore {
	stores := map[string]component.DeadLetterStore{}
	for _, sink := range s.current().flow.sinks {
		if store := sink.DeadLetterStore(); store != nil {
			stores[sink.Name] = store
		}
	}
	return stores
}

// ReplayToSink asks the named sink's runner to run one transaction of dead letters.
func (s *Supervisor) ReplayToSink(ctx context.Context, name string, replay sinkrunner.Replay) error {
	for {
		now := s.current()
		target := lifecycle.Named(now.flow.sinks, name)
		i := slices.IndexFunc(now.flow.runners, func(r *runner) bool { return slices.Contains(r.Sinks(), target) })
		if i < 0 {
			return s.Has(lifecycle.SinkRole, name)
		}
		result := make(chan error, 1)
		select {
		case now.flow.runners[i].Replays() <- sinkrunner.ReplayRequest{Replay: replay, Sink: target, Result: result}:
			return <-result
		case <-now.changed:
		case <-s.stopping:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Offline is an agent that is not running, for a replay. It opens only the sinks and
// channels that the replay needs. The caller must hold the state directory.
type Offline struct{ *Supervisor }

// ReplayToSink runs one transaction of dead letters on the named sink. Cancelling ctx
// does not interrupt it.
func (o Offline) ReplayToSink(ctx context.Context, name string, replay sinkrunner.Replay) error {
	return lifecycle.Named(o.flow.sinks, name).Replay(context.WithoutCancel(ctx), replay)
}

// UseSource calls put with the named source's processor.
func (o Offline) UseSource(ctx context.Context, name string, put func(context.Context, *processor.Processor) error) error {
	source := lifecycle.Named(o.flow.sources, name)
	closed := &flow{channels: where(source.Channels(), func(c *channel) bool { return !c.IsOpen() })}
	if err := closed.openChannels(ctx); err != nil {
		return err
	}
	// No sink is running, so a channel that is full will stay so.
	waiting, cancel := context.WithTimeout(ctx, o.config.StopTimeout)
	defer cancel()
	err := put(waiting, source.Processor())
	if errors.Is(err, component.ErrFull) {
		return fmt.Errorf("%w; start the agent, and replay again", err)
	}
	return err
}

// Close closes what the replay has opened, however long the sinks take.
func (o Offline) Close(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	err := o.flow.finishSinks(ctx, o.scheduleFromNow())
	return errors.Join(err, o.flow.closeChannels(ctx, o.scheduleFromNow()))
}
