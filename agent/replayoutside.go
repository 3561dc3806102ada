package agent

import (
	"context"
	"errors"

	"example.com/millrace/agent/internal/replayrequest"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/filesys"
)

// Replay is [Agent.Replay] from outside the agent that config describes. If that
// is running, it is asked to do the work, with its own sinks. If not, Replay opens
// the sinks that have letters, and the agent cannot start until it returns.
func Replay(ctx context.Context, config Config, opts ReplayOptions) (ReplayReport, error) {
	a, err := New(ctx, config)
	if err != nil {
		return ReplayReport{}, err
	}
	asking, err := replayrequest.Lock(a.stateDir)
	if err != nil {
		return ReplayReport{}, err
	}
	defer asking.Close()
	lock, err := storage.LockState(a.stateDir, a.log)
	if errors.Is(err, filesys.ErrLocked) {
		return replayrequest.Ask[ReplayReport](ctx, a.stateDir, opts.Sinks, opts.Progress)
	}
	if err != nil {
		return ReplayReport{}, err
	}
	defer lock.Close()
	return a.replayAlone(ctx, opts)
}

// replayAlone replays for an agent that is not running. It opens only the sinks
// that have letters.
func (a *Agent) replayAlone(ctx context.Context, opts ReplayOptions) (ReplayReport, error) {
	report, err := a.replay(ctx, opts, func(ctx context.Context, name string, work func(context.Context, *sink) error) error {
		g, _, err := a.findSink(name)
		if err != nil {
			return err
		}
		return work(context.WithoutCancel(ctx), named(g.sinks, name))
	})
	for _, s := range a.flow.sinks {
		s.close()
		err = errors.Join(err, s.closeErr)
	}
	return report, err
}

// serveReplays answers the requests of [Replay] until ctx ends.
func (a *Agent) serveReplays(ctx context.Context) {
	replayrequest.Serve(ctx, a.stateDir, a.log, func(ctx context.Context, sinks []string, progress replayrequest.Progress) (ReplayReport, error) {
		report, err := a.Replay(ctx, ReplayOptions{Sinks: sinks, Progress: progress})
		for _, s := range report.Sinks {
			a.log.Info("dead letters replayed", "sink", s.Name, "delivered", s.Delivered, "kept", s.Letters-s.Delivered)
		}
		return report, err
	})
}
