package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/loader"
)

// A group is Flume's sink runner: one goroutine that gives a group's sinks their
// turns, in the order that its processor chooses.
//
// It works in rounds. Each round serves each of the group's channels at most
// once, so a busy channel cannot starve another, whatever the processor prefers.
type group struct {
	plan    *loader.Group
	shared  *services
	sinks   []*sink
	lanes   []*lane
	laneOf  []*lane // by sink
	failed  []error // by sink, in this round
	wake    chan struct{}
	errands chan func(context.Context) // run between rounds, with the use of the sinks

	// These are the supervisor's.
	running bool
	task    *task
	orders  groupOrders
}

// groupOrders end one run of a group, when either is closed.
type groupOrders struct {
	drain  chan struct{} // stop when there is nothing to do but wait
	finish chan struct{} // stop after this round
}

// A lane is one of a group's channels, with the sinks that drain it.
type lane struct {
	channel *channel
	outcome outcome // in this round
	// After a round in which no sink would take its events, a lane rests.
	restUntil time.Time
	pauses    *backoff.ExponentialBackOff
}

type outcome int

const (
	unserved outcome = iota
	served
	foundEmpty
	resting
)

func newGroup(p *loader.Group, sinks []*sink, shared *services) *group {
	g := &group{plan: p, shared: shared, failed: make([]error, len(p.Sinks)), wake: make(chan struct{}, 1), errands: make(chan func(context.Context))}
	for _, member := range p.Sinks {
		s := named(sinks, member.Name)
		i := slices.Index(g.channels(), s.tx.channel)
		if i < 0 {
			i, g.lanes = len(g.lanes), append(g.lanes, &lane{channel: s.tx.channel, pauses: newPauses()})
		}
		g.sinks, g.laneOf = append(g.sinks, s), append(g.laneOf, g.lanes[i])
	}
	return g
}

func (g *group) channels() (channels []*channel) {
	for _, l := range g.lanes {
		channels = append(channels, l.channel)
	}
	return channels
}

func (g *group) sameAs(other *group) bool {
	return g.plan.Name == other.plan.Name && g.plan.Fingerprint == other.plan.Fingerprint && slices.Equal(g.sinks, other.sinks)
}

func (g *group) start(ctx context.Context) {
	orders := groupOrders{drain: make(chan struct{}), finish: make(chan struct{})}
	g.running, g.orders = true, orders
	var previous []*task
	for _, s := range g.sinks {
		previous = append(previous, s.last)
	}
	g.task = spawn(ctx, previous, func(ctx context.Context) {
		for _, s := range g.sinks {
			s.tx.wake = g.wake
			defer s.leaveGroup()
		}
		g.run(ctx, orders)
	})
	for _, s := range g.sinks {
		s.last = g.task
	}
}

// beginStop asks the group to stop, after draining or after the batch in hand.
func (g *group) beginStop(drain bool) {
	switch {
	case !g.running:
	case drain:
		close(g.orders.drain)
	default:
		close(g.orders.finish)
	}
	g.running = false
}

func (g *group) run(ctx context.Context, orders groupOrders) {
	turn := func(position int) error { return g.turn(ctx, position) }
	g.openSinks(ctx)
	for ctx.Err() == nil && !isClosed(orders.finish) {
		// Only a round that began after the sources stopped shows that no more will come.
		draining := isClosed(orders.drain)
		g.retryAside(ctx)
		if g.round(turn) {
			select {
			case errand := <-g.errands:
				errand(ctx)
			default:
			}
			continue
		}
		if draining {
			return
		}
		if g.openSinks(ctx) {
			continue
		}
		select {
		case <-g.wake:
		case <-g.alarm():
		case errand := <-g.errands:
			errand(ctx)
		case <-orders.drain:
		case <-orders.finish:
		case <-ctx.Done():
		}
	}
}

// openSinks tries the closed sinks that are due, and reports whether any opened.
// A standby that is slow to refuse must not delay events, so after the start this
// waits for a time with nothing else to do.
func (g *group) openSinks(ctx context.Context) (opened bool) {
	for i, s := range g.sinks {
		if s.open || ctx.Err() != nil {
			continue
		}
		wasRefused := s.openErr != nil
		if s.ensureOpen(ctx) == nil && wasRefused {
			g.laneOf[i].endRest()
			opened = true
		}
	}
	return opened
}

// round reports whether any events moved.
func (g *group) round(turn func(int) error) (moved bool) {
	clear(g.failed)
	for _, l := range g.lanes {
		l.outcome = unserved
		if !l.restUntil.IsZero() && time.Now().Before(l.restUntil) {
			l.outcome = resting
		}
	}
	for waiting := g.unserved(); waiting > 0; {
		before, succeeded := waiting, g.process(turn)
		if waiting = g.unserved(); !succeeded || waiting == before {
			break
		}
	}
	for _, l := range g.lanes {
		l.settle()
		moved = moved || l.outcome == served
	}
	return moved
}

// process reports whether the processor found a sink to take events. The sinks
// report their own failures.
func (g *group) process(turn func(int) error) (succeeded bool) {
	err := guard(func() error {
		succeeded = g.plan.Component.Process(turn) == nil
		return nil
	})
	if err != nil {
		g.shared.reportPanic(g.plan.Log, "sink group "+g.plan.Name, err)
	}
	return succeeded
}

func (g *group) unserved() (n int) {
	for _, l := range g.lanes {
		if l.outcome == unserved {
			n++
		}
	}
	return n
}

// turn answers for a lane that this round has dealt with, without asking its
// channel again. Otherwise an event that came just after the first sink found
// none would go to a standby.
func (g *group) turn(ctx context.Context, position int) error {
	l := g.laneOf[position]
	if l.outcome != unserved || ctx.Err() != nil {
		return component.ErrIdle
	}
	if err := g.failed[position]; err != nil {
		return err
	}
	err := g.sinks[position].turn(ctx)
	switch {
	case err == nil:
		l.outcome = served
	case errors.Is(err, component.ErrIdle):
		l.outcome = foundEmpty
	default:
		g.failed[position] = err
	}
	return err
}

func (l *lane) settle() {
	switch {
	case l.outcome == unserved:
		l.restUntil = time.Now().Add(l.pauses.NextBackOff())
	case l.outcome != resting && !l.restUntil.IsZero():
		l.endRest()
	}
}

func (l *lane) endRest() {
	l.restUntil = time.Time{}
	l.pauses.Reset()
}

// alarm rings when a lane has rested, or a sink has something to try again. It is
// nil if there are only events to wait for.
func (g *group) alarm() <-chan time.Time {
	var first time.Time
	for _, l := range g.lanes {
		first = earlier(first, l.restUntil)
	}
	for _, s := range g.sinks {
		if s.openErr != nil {
			first = earlier(first, s.reopenAt)
		}
		if len(s.aside) > 0 {
			first = earlier(first, s.asideAt)
		}
	}
	return alarmAt(first)
}

func (g *group) appendStatus(sinks []component.Status) []component.Status {
	for _, s := range g.sinks {
		status := s.snapshot()
		status.Channels, status.Chooser, status.Group = []string{s.tx.channel.name}, g.plan.Type, g.plan.Name
		sinks = append(sinks, status)
	}
	return sinks
}
