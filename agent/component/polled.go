package component

import (
	"context"
	"time"

	"example.com/millrace/config"
	"example.com/millrace/internal/pace"
)

// A PollableSource is a source that has to ask for its events.
type PollableSource interface {
	Component
	Open(ctx context.Context) error
	// Poll passes the events that are ready to out, and reports whether there
	// were any. An error restarts the source.
	Poll(ctx context.Context, out Output) (bool, error)
	Close(ctx context.Context) error
}

// Polled makes a [Source] that polls p: again at once while it has events, and
// after a growing pause while it has none.
func Polled(p PollableSource) Source { return &polled{PollableSource: p} }

type polled struct {
	PollableSource
	increment, longest time.Duration
}

func (p *polled) Keys() []config.Key {
	return append(p.PollableSource.Keys(),
		config.Duration(&p.increment, "backoffSleepIncrement", "While there are no events, each pause between polls is this much longer than the last.").
			Default(time.Second).Min(time.Millisecond),
		config.Duration(&p.longest, "maxBackoffSleep", "The longest pause between polls.").Default(5*time.Second).Min(time.Millisecond))
}

func (p *polled) Configure(setup *Setup) error {
	if configurer, ok := p.PollableSource.(Configurer); ok {
		return configurer.Configure(setup)
	}
	return nil
}

func (p *polled) BatchSize() int {
	if batcher, ok := p.PollableSource.(Batcher); ok {
		return batcher.BatchSize()
	}
	return 1
}

func (p *polled) Differences() Differences { return DifferencesOf(p.PollableSource) }

func (p *polled) Probe(ctx context.Context) []Finding {
	if prober, ok := p.PollableSource.(Prober); ok {
		return prober.Probe(ctx)
	}
	return nil
}

func (p *polled) Run(ctx context.Context, out Output) error {
	backoff := pace.Linear{Step: p.increment, Longest: p.longest}
	for {
		found, err := p.Poll(ctx, out)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // being stopped is not a failure
		case err != nil:
			return err
		case found:
			backoff.Reset()
			continue
		}
		if !pace.Sleep(ctx, backoff.NextBackOff()) {
			return nil
		}
	}
}
