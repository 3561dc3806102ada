package agent

import (
	"context"
	"errors"
	"time"
)

// The stages of a stop end by these times after its beginning. Docker kills a
// container ten seconds after it has asked it to stop.
const (
	sourcesStoppedBy = 3 * time.Second
	sinksDrainedBy   = 5 * time.Second
	sinksStoppedBy   = 6500 * time.Millisecond
	channelsClosedBy = 9500 * time.Millisecond
)

func drainAll(*group) bool  { return true }
func drainNone(*group) bool { return false }

// halt stops every component of f: sources, then sinks, then channels. A group
// empties its channels first if drains says so, and otherwise only finishes the
// batch in hand. The error is about channels that may have lost events.
//
// ctx has usually ended already, and cuts nothing short.
func (f *flow) halt(ctx context.Context, began time.Time, drains func(*group) bool) error {
	f.haltSources(began)
	f.haltGroups(began, drains)

	var closing []func(time.Time) error
	for _, c := range f.channels {
		closing = append(closing, c.beginClose(ctx))
	}
	var faults []error
	for i, finish := range closing {
		faults = append(faults, finish(began.Add(channelsClosedBy)))
		f.channels[i].markStopped()
	}
	return errors.Join(faults...)
}

func (f *flow) haltSources(began time.Time) {
	running := where(f.sources, func(s *source) bool { return s.running })
	for _, s := range running {
		s.beginStop()
	}
	for _, s := range running {
		if !s.task.wait(began.Add(sourcesStoppedBy)) {
			s.log.Error("source did not stop in time, and is left behind")
		}
	}
}

func (f *flow) haltGroups(began time.Time, drains func(*group) bool) {
	running := where(f.groups, func(g *group) bool { return g.running })
	for _, g := range running {
		g.running = false
		if drains(g) {
			close(g.orders.drain)
		} else {
			close(g.orders.finish)
		}
	}
	for _, g := range running {
		g.task.wait(began.Add(sinksDrainedBy))
		g.task.cancel()
	}
	for _, g := range running {
		if !g.task.wait(began.Add(sinksStoppedBy)) {
			g.plan.Log.Error("sink did not stop in time, and is left behind; its channel keeps the events")
		}
	}
}
