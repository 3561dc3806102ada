package agent

import (
	"context"
	"errors"
	"slices"
	"time"
)

var errChannelPanicked = errors.New("closed after a panic")

// haltBroken closes the channels that have panicked. What uses them stops first,
// so that no reservation or transaction outlives the state that it was made in.
func (f *flow) haltBroken(ctx context.Context) {
	broken := where(f.channels, func(c *channel) bool { return c.open && c.broken.Load() })
	isBroken := func(c *channel) bool { return slices.Contains(broken, c) }
	affected := &flow{
		sources:  where(f.sources, func(s *source) bool { return slices.ContainsFunc(s.channels(), isBroken) }),
		channels: broken,
		sinks:    where(f.sinks, func(s *sink) bool { return isBroken(s.tx.channel) }),
		groups:   where(f.groups, func(g *group) bool { return slices.ContainsFunc(g.channels(), isBroken) }),
	}
	err := errors.Join(errChannelPanicked, affected.halt(ctx, time.Now(), drainNone))
	if ctx.Err() != nil {
		return
	}
	for _, c := range broken {
		if time.Since(c.openedAt) > longestPause {
			c.pauses.Reset()
		}
		c.retryLater(err)
	}
}

// mend tries the closed channels whose pause is over.
func (f *flow) mend(ctx context.Context) {
	for _, c := range f.channels {
		if c.open || time.Now().Before(c.reopenAt) || ctx.Err() != nil {
			continue
		}
		c.restarts.Add(1)
		if err := c.start(ctx); err != nil {
			c.retryLater(err)
		}
	}
}

// nextMend rings when mend has work to do.
func (f *flow) nextMend() <-chan time.Time {
	var first time.Time
	for _, c := range f.channels {
		if !c.open {
			first = earlier(first, c.reopenAt)
		}
	}
	return alarmAt(first)
}
