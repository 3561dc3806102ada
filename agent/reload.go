package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/loader"
)

// A reloader is what reloads share.
type reloader struct {
	requests chan reloadRequest // to the supervisor

	turn chan struct{} // held for a whole reload, so that an older plan never follows a newer

	seen atomic.Pointer[digest] // of the files when they were last loaded, well or not
}

type reloadRequest struct {
	plan   *loader.Plan
	result chan<- error
}

func newReloader(files []string) *reloader {
	r := &reloader{requests: make(chan reloadRequest), turn: make(chan struct{}, 1)}
	r.seen.Store(new(digestOf(files)))
	return r
}

func (r *reloader) hasSeen(content digest) bool { return *r.seen.Load() == content }

// Reload reads the configuration again and applies it. Components whose keys and
// channels are unchanged keep running, and channels keep their events. After an
// error, which Reload also logs, the agent runs on as it was.
//
// Reload waits for the agent to start. If ctx ends while the new configuration is
// being applied, that goes on.
func (a *Agent) Reload(ctx context.Context) error {
	return a.reloadIf(ctx, func(digest) bool { return true })
}

// reloadIf reloads if wanted accepts the files' present content.
func (a *Agent) reloadIf(ctx context.Context, wanted func(digest) bool) error {
	r := a.reloader
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-a.stopping:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
	content := digestOf(a.config.Files)
	if !wanted(content) {
		return nil
	}
	p, err := a.load(ctx)
	if !wanted(digestOf(a.config.Files)) {
		return nil // someone is writing again, and the next look will tell
	}
	r.seen.Store(&content)
	if err == nil {
		err = a.submit(ctx, p)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrStopped) {
		a.log.Error("reload failed, and the running configuration stays", "agent", a.name, "error", err)
	}
	return err
}

func (a *Agent) submit(ctx context.Context, p *loader.Plan) error {
	result := make(chan error, 1)
	select {
	case a.reloader.requests <- reloadRequest{plan: p, result: result}:
	case <-a.stopping:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// apply replaces the running flow with that of p, or leaves it as it was.
func (a *Agent) apply(ctx context.Context, p *loader.Plan) error {
	if p.StateDir != a.stateDir {
		return fmt.Errorf("the state folder would move from %s to %s, which needs a restart", a.stateDir, p.StateDir)
	}
	if a.draining {
		p.Sources = nil
	}
	current := a.flow
	next := newFlow(p, current, a.shared)
	leaving, arriving := current.without(next), next.without(current)

	// Nothing will deliver what is left in a channel that has no successor.
	isRemoved := func(c *channel) bool { return named(next.channels, c.name) == nil }
	working := where(leaving.sources, func(s *source) bool { return s.snapshot().State == component.StateStart })
	err := leaving.halt(ctx, time.Now(), func(g *group) bool { return slices.ContainsFunc(g.channels(), isRemoved) })
	if ctx.Err() != nil {
		return ErrStopped
	}
	if err == nil {
		err = arriving.openChannels(ctx)
	}
	if err == nil {
		err = checkTakeover(leaving.channels, arriving.channels)
	}
	if err == nil {
		next.launch(ctx)
		err = checkSuccessors(working, arriving.sources)
	}
	if err != nil {
		return errors.Join(err, a.restore(ctx, leaving, arriving))
	}
	a.publish(component.StateStart, next)
	a.log.Info("configuration reloaded", "agent", a.name, "stopped", leaving.size(), "started", arriving.size())
	a.reportUnclaimed()
	return nil
}

// checkTakeover fails if a channel lacks events that its predecessor held, as
// when a file channel is given other folders or another type.
func checkTakeover(leaving, arriving []*channel) error {
	for _, old := range leaving {
		if c := named(arriving, old.name); c != nil && c.fill().Events < old.heldAtClose {
			return fmt.Errorf("%s would leave %d events behind: let it drain before this change", c, old.heldAtClose)
		}
	}
	return nil
}

// checkSuccessors fails if a source that worked has been replaced by one that
// cannot open.
func checkSuccessors(working, arriving []*source) error {
	for _, old := range working {
		if s := named(arriving, old.name); s != nil {
			if status := s.snapshot(); status.State == component.StateError {
				return fmt.Errorf("%s: %w", s, status.Err)
			}
		}
	}
	return nil
}

// restore undoes a reload that has failed midway.
func (a *Agent) restore(ctx context.Context, leaving, arriving *flow) error {
	err := arriving.halt(ctx, time.Now(), drainAll)
	if ctx.Err() != nil {
		a.strays = arriving.channels
		return ErrStopped
	}
	leaving.mend(ctx)
	a.launch(ctx, a.flow)
	a.reportUnclaimed()
	return err
}

func (f *flow) size() int { return len(f.sources) + len(f.channels) + len(f.sinks) }
