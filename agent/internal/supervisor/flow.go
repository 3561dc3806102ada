package supervisor

import (
	"context"
	"slices"
	"time"

	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/sinkrunner"
	"example.com/millrace/agent/internal/sourcerunner"
)

type (
	source  = sourcerunner.Source
	channel = channelrunner.Channel
	sink    = sinkrunner.Sink
	runner  = sinkrunner.Runner
)

// sourceOpenWait is how long a start waits for each source's first attempt to open, so
// that ports are normally listening by the time "agent started" is logged.
const sourceOpenWait = 2 * time.Second

// A flow is a set of an agent's components. Its lists never change: a reload
// makes a new flow, which shares the components that stay.
type flow struct {
	sources  []*source
	channels []*channel
	sinks    []*sink
	runners  []*runner
}

// newFlow returns the components of p, taking from current those that p leaves
// as they are.
func (s *Supervisor) newFlow(p *loader.Plan, current *flow) *flow {
	f := &flow{}
	for _, node := range p.Channels {
		f.channels = append(f.channels, reuse(current.channels, channelrunner.New(node, s.panics)))
	}
	for _, node := range p.Sources {
		f.sources = append(f.sources, reuse(current.sources, sourcerunner.New(node, f.channels, s.deadLetters, s.panics)))
	}
	for _, node := range p.Groups {
		for _, member := range node.Sinks {
			drained := lifecycle.Named(f.channels, member.Channel)
			f.sinks = append(f.sinks, reuse(current.sinks, sinkrunner.NewSink(member, drained, s.deadLetters, s.panics)))
		}
		f.runners = append(f.runners, reuse(current.runners, sinkrunner.New(node, f.sinks, s.panics)))
	}
	s.connectTaps(f)
	return f
}

func reuse[T interface{ SameAs(T) bool }](current []T, fresh T) T {
	if i := slices.IndexFunc(current, fresh.SameAs); i >= 0 {
		return current[i]
	}
	return fresh
}

// without returns the components of f that other does not share.
func (f *flow) without(other *flow) *flow {
	return &flow{
		sources: except(f.sources, other.sources), channels: except(f.channels, other.channels),
		sinks: except(f.sinks, other.sinks), runners: except(f.runners, other.runners),
	}
}

// usersOf returns the components of f that put into any of channels, or take from one.
func (f *flow) usersOf(channels ...*channel) *flow {
	isGiven := func(c *channel) bool { return slices.Contains(channels, c) }
	return &flow{
		sources: where(f.sources, func(s *source) bool { return slices.ContainsFunc(s.Processor.Channels(), isGiven) }),
		sinks:   where(f.sinks, func(s *sink) bool { return isGiven(s.Channel) }),
		runners: where(f.runners, func(r *runner) bool { return slices.ContainsFunc(r.Channels(), isGiven) }),
	}
}

func except[T comparable](all, excluded []T) []T {
	return where(all, func(item T) bool { return !slices.Contains(excluded, item) })
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

func (f *flow) size() int { return len(f.sources) + len(f.channels) + len(f.sinks) }

func (f *flow) closedChannels() []*channel {
	return where(f.channels, func(c *channel) bool { return !c.IsOpen() })
}

// openChannels stops at the first channel that fails.
func openChannels(ctx context.Context, channels []*channel) error {
	for _, c := range channels {
		if err := c.Open(ctx); err != nil {
			return err
		}
	}
	return nil
}

// start starts each idle runner and source whose channels are all open. draining
// says that there will never be a source. The sources open, and take no events until
// proceed is called.
func (f *flow) start(ctx context.Context, draining bool) (proceed func()) {
	decided := make(chan struct{})
	proceed = func() { close(decided) }
	if ctx.Err() != nil {
		return proceed
	}
	ready := f.without(f.usersOf(f.closedChannels()...))
	for _, r := range ready.runners {
		if !r.IsRunning() {
			r.Start(ctx, draining)
		}
	}
	var tries []<-chan struct{}
	for _, s := range ready.sources {
		if !s.IsRunning() {
			tries = append(tries, s.Start(ctx, decided))
		}
	}
	deadline := time.Now().Add(sourceOpenWait)
	for _, tried := range tries {
		lifecycle.Await(ctx, tried, deadline)
	}
	return proceed
}
