package agent

import (
	"context"
	"slices"
	"time"

	"example.com/millrace/agent/internal/loader"
)

// sourceOpenWait is how long a start waits for the sources' first tries, so that
// their ports are normally served by the time that it is reported.
const sourceOpenWait = 2 * time.Second

// A flow is a set of an agent's components. Its lists never change: a reload
// makes a new flow, which shares the components that stay.
type flow struct {
	sources  []*source
	channels []*channel
	sinks    []*sink
	groups   []*group
}

// newFlow returns the components of p, taking from current those that p leaves
// as they are.
func newFlow(p *loader.Plan, current *flow, shared *services) *flow {
	f := &flow{}
	for _, node := range p.Channels {
		f.channels = append(f.channels, reuse(current.channels, newChannel(node, shared), (*channel).sameAs))
	}
	for _, node := range p.Sources {
		f.sources = append(f.sources, reuse(current.sources, newSource(node, f.channels, shared), (*source).sameAs))
	}
	for _, node := range p.Groups {
		for _, member := range node.Sinks {
			f.sinks = append(f.sinks, reuse(current.sinks, newSink(member, named(f.channels, member.Channel), shared), (*sink).sameAs))
		}
		f.groups = append(f.groups, reuse(current.groups, newGroup(node, f.sinks, shared), (*group).sameAs))
	}
	return f
}

func reuse[T any](current []T, fresh T, same func(a, b T) bool) T {
	for _, old := range current {
		if same(old, fresh) {
			return old
		}
	}
	return fresh
}

// without returns the components of f that other does not share.
func (f *flow) without(other *flow) *flow {
	return &flow{
		sources:  where(f.sources, func(s *source) bool { return !slices.Contains(other.sources, s) }),
		channels: where(f.channels, func(c *channel) bool { return !slices.Contains(other.channels, c) }),
		sinks:    where(f.sinks, func(s *sink) bool { return !slices.Contains(other.sinks, s) }),
		groups:   where(f.groups, func(g *group) bool { return !slices.Contains(other.groups, g) }),
	}
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// openChannels stops at the first channel that fails.
func (f *flow) openChannels(ctx context.Context) error {
	for _, c := range f.channels {
		if err := c.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// launch starts each idle group and source whose channels are all open.
func (f *flow) launch(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	isShut := func(c *channel) bool { return !c.open }
	for _, g := range f.groups {
		if !g.running && !slices.ContainsFunc(g.channels(), isShut) {
			g.start(ctx)
		}
	}
	var tries []<-chan struct{}
	for _, s := range f.sources {
		if !s.running && !slices.ContainsFunc(s.channels(), isShut) {
			tries = append(tries, s.start(ctx))
		}
	}
	deadline := time.Now().Add(sourceOpenWait)
	for _, tried := range tries {
		await(tried, deadline, ctx.Done())
	}
}
