package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/processor"
	"example.com/millrace/agent/internal/sinkrunner"
)

// Has returns an error unless the agent has a component with that role and name.
func (s *Supervisor) Has(role, name string) error {
	if slices.ContainsFunc(s.current().flow.units(), func(u *lifecycle.Unit) bool { return u.Role == role && u.Name == name }) {
		return nil
	}
	return s.noSuch(role, name)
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
func (s *Supervisor) ReplayToSink(ctx context.Context, name string, deadLetters *deadletter.Consumer) error {
	for {
		now := s.current()
		target := lifecycle.Named(now.flow.sinks, name)
		i := slices.IndexFunc(now.flow.runners, func(r *runner) bool { return slices.Contains(r.Sinks(), target) })
		if i < 0 {
			return s.noSuch(lifecycle.SinkRole, name)
		}
		result := make(chan error, 1)
		select {
		case now.flow.runners[i].Replays() <- sinkrunner.ReplayRequest{DeadLetters: deadLetters, Sink: target, Result: result}:
			return <-result
		case <-now.changed:
		case <-s.stopping:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Offline is an agent that is not running, for a replay or a skip. It opens only the sinks
// and channels that those need. The caller must hold the state directory.
type Offline struct{ *Supervisor }

// ReplayToSink runs one transaction of dead letters on the named sink. Cancelling ctx
// does not interrupt it.
func (o Offline) ReplayToSink(ctx context.Context, name string, deadLetters *deadletter.Consumer) error {
	return lifecycle.Named(o.flow.sinks, name).Replay(context.WithoutCancel(ctx), deadLetters)
}

// UseSource calls put with the named source's processor.
func (o Offline) UseSource(ctx context.Context, name string, put func(context.Context, *processor.Processor) error) error {
	source := lifecycle.Named(o.flow.sources, name)
	if err := openChannels(ctx, source.Processor.Channels()); err != nil {
		return err
	}
	// No sink is running, so a channel that is full will stay so.
	waiting, cancel := context.WithTimeout(ctx, o.config.StopTimeout)
	defer cancel()
	err := put(waiting, source.Processor)
	if errors.Is(err, component.ErrFull) {
		return fmt.Errorf("%w; start the agent, and replay again", err)
	}
	return err
}

// Channel opens the named channel.
func (o Offline) Channel(ctx context.Context, name string) (*channel, error) {
	c, err := o.Supervisor.Channel(ctx, name)
	if err != nil {
		return nil, err
	}
	return c, c.Open(ctx)
}

// Skip is like [Supervisor.Skip], and opens the channel.
func (o Offline) Skip(ctx context.Context, name string, count int64) (int64, error) {
	c, err := o.Channel(ctx, name)
	if err != nil {
		return 0, err
	}
	return c.Skip(ctx, count, o.deadLetters, func() error { return nil })
}

// Close closes what has been opened, however long the sinks take.
func (o Offline) Close(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	err := o.flow.finishSinks(ctx, o.scheduleFromNow())
	return errors.Join(err, o.flow.closeChannels(ctx, o.scheduleFromNow()))
}
