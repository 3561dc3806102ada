package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
)

// ReloadStatus is [example.com/millrace/agent.ReloadStatus].
type ReloadStatus struct {
	Time              time.Time
	Err               error
	Applied, Rejected int64
}

const conditionReloadRejected = "reload_rejected"

// Reload reads the configuration again and applies it, or logs why not.
func (s *Supervisor) Reload(ctx context.Context) error {
	return s.reloadIf(ctx, func(digest) bool { return true })
}

// reloadIf reloads if wanted accepts the files' current content.
func (s *Supervisor) reloadIf(ctx context.Context, wanted func(digest) bool) error {
	select {
	case s.reloading <- struct{}{}:
		defer func() { <-s.reloading }()
	case <-s.stopping:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
	content := digestOf(s.config.Options.Files)
	if !wanted(content) {
		return nil
	}
	p, err := s.load(ctx)
	if !wanted(digestOf(s.config.Options.Files)) {
		return nil // the files are being written again; the next check will reload them
	}
	s.mu.Lock()
	s.seen = content
	s.mu.Unlock()
	if err == nil {
		err = s.submit(ctx, p)
	}
	if err == nil || ctx.Err() == nil && !errors.Is(err, ErrStopped) {
		s.recordReload(err)
	}
	return err
}

func (s *Supervisor) recordReload(err error) {
	status := s.current().reload
	status.Time, status.Err = time.Now(), err
	if err == nil {
		status.Applied++
		s.health.Clear(conditionReloadRejected)
	} else {
		status.Rejected++
		s.log.Error("reload failed; keeping the running configuration", "agent", s.name, "error", err)
		s.health.Raise(component.Condition{
			Kind: conditionReloadRejected, Err: err,
			Summary:  "an edit to the configuration was rejected, so the old one is still running",
			NextStep: "Fix or undo the edit before the next restart, which would use it. The log and millrace check give the cause.",
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reload = status
}

func (s *Supervisor) submit(ctx context.Context, p *loader.Plan) error {
	select {
	case err := <-s.enqueue(ctx, func(running context.Context) error { return s.apply(running, p) }):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// apply replaces the running flow with that of p, or leaves it as it was.
func (s *Supervisor) apply(ctx context.Context, p *loader.Plan) error {
	if p.StateDir != s.stateDir {
		return fmt.Errorf("the state directory would move from %s to %s, which needs a restart", s.stateDir, p.StateDir)
	}
	if s.draining {
		p.Sources = nil
	}
	current := s.flow
	next := s.newFlow(p, current)
	leaving, arriving := current.without(next), next.without(current)

	// Nothing will deliver what is left in a channel that has no replacement.
	removed := where(leaving.channels, func(c *channel) bool { return lifecycle.Named(next.channels, c.Name) == nil })
	working := where(leaving.sources, func(s *source) bool { return s.Status().State == component.StateStart })
	err := leaving.shutdown(ctx, s.scheduleFromNow(), leaving.usersOf(removed...).runners)
	if ctx.Err() != nil {
		return ErrStopped
	}
	// A hung sink keeps its runner, and with it the other sinks of its group.
	if blocked := leaving.blockedSinks(); len(blocked) > 0 {
		for _, sink := range blocked {
			sink.BeginClose(ctx, time.Time{})
		}
		next = s.newFlow(p, current.without(&flow{sinks: blocked}))
		leaving, arriving = current.without(next), next.without(current)
	}
	if err == nil {
		err = openChannels(ctx, arriving.channels)
	}
	if err == nil {
		err = checkNoEventsStranded(leaving.channels, arriving.channels)
	}
	if err == nil {
		resumeSources(leaving.sources, arriving.sources)
		// Events that a new channel took would be stranded there if the reload were undone.
		proceed := next.start(ctx, s.draining)
		err = checkReplacements(working, arriving.sources)
		if err == nil {
			proceed()
		}
	}
	if err != nil {
		return errors.Join(err, s.restore(ctx, leaving, arriving))
	}
	s.publish(next)
	s.log.Info("configuration reloaded", "agent", s.name, "stopped", leaving.size(), "started", arriving.size())
	s.reportUnclaimed()
	return nil
}

// blockedSinks returns the sinks of the runners that have not stopped when asked to.
func (f *flow) blockedSinks() (blocked []*sink) {
	for _, r := range f.runners {
		if !r.HasStopped() {
			blocked = append(blocked, r.Sinks()...)
		}
	}
	return blocked
}

// resumeSources makes each new source resume where the old source of the same name
// stopped.
func resumeSources(from, to []*source) {
	for _, old := range from {
		if replacement := lifecycle.Named(to, old.Name); replacement != nil {
			replacement.ResumeFrom(old)
		}
	}
}

// checkNoEventsStranded fails if a channel lacks events that its predecessor held, as
// when a file channel is given other directories or another type.
func checkNoEventsStranded(leaving, arriving []*channel) error {
	for _, old := range leaving {
		if c := lifecycle.Named(arriving, old.Name); c != nil && c.Fill().Events < old.Fill().Events {
			return fmt.Errorf("%s would no longer deliver the %d events that it has now: let it drain before this change", c, old.Fill().Events)
		}
	}
	return nil
}

// checkReplacements fails if a source that worked has been replaced by one that
// cannot open.
func checkReplacements(working, arriving []*source) error {
	for _, old := range working {
		if s := lifecycle.Named(arriving, old.Name); s != nil {
			if status := s.Status(); status.State == component.StateError {
				return fmt.Errorf("%s: %w", s, status.Err)
			}
		}
	}
	return nil
}

// restore undoes a reload that has failed midway.
func (s *Supervisor) restore(ctx context.Context, leaving, arriving *flow) error {
	err := arriving.shutdown(ctx, s.scheduleFromNow(), arriving.runners)
	if ctx.Err() != nil {
		s.orphans = arriving
		return ErrStopped
	}
	resumeSources(arriving.sources, leaving.sources)
	leaving.reopenChannels(ctx)
	s.launch(ctx, s.flow)
	s.reportUnclaimed()
	return err
}
