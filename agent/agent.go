package agent

import (
	"cmp"
	"context"
	"log/slog"

	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/logqueue"
	"example.com/millrace/agent/internal/supervisor"
	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
)

// ErrStopped means that an agent has stopped, or is stopping.
var ErrStopped = supervisor.ErrStopped

// An Agent is one running flow of events. It is safe for concurrent use.
type Agent struct {
	supervisor *supervisor.Supervisor
	log        *slog.Logger
	logQueue   *logqueue.Queue
	replaying  background.Semaphore // held for a whole replay
}

// New loads the configuration and logs its warnings. The error lists everything
// that is wrong with it. New opens no port and touches no data.
func New(ctx context.Context, config Config) (*Agent, error) {
	if config.StateDir == "" {
		var err error
		if config.StateDir, err = DefaultStateDir(); err != nil {
			return nil, err
		}
	}
	queued, logQueue := logqueue.Wrap(config.Logger)
	defer logQueue.Flush()
	config.Logger = queued
	log := ownlog.New(queued)
	s, err := supervisor.New(ctx, supervisor.Config{
		Options:         config.Options,
		ReloadInterval:  cmp.Or(config.ReloadInterval, DefaultReloadInterval),
		Log:             log,
		FailFast:        config.FailFast,
		StopTimeout:     cmp.Or(max(0, config.StopTimeout), DefaultStopTimeout),
		DeadLetterLimit: cmp.Or(config.DeadLetterLimit, DefaultDeadLetterLimit),
	})
	if err != nil {
		return nil, err
	}
	return &Agent{supervisor: s, log: log, logQueue: logQueue, replaying: make(background.Semaphore, 1)}, nil
}

// Run starts the agent and keeps it going until ctx ends. It then stops the sources,
// lets the sinks drain, and closes the channels, which keep what is left for the next
// start. That takes less than [Config.StopTimeout], unless a channel is still saving.
//
// Run fails if the state directory or a channel cannot be opened, if a channel cannot
// keep its events, or on a panic under [Config.FailFast]. Sources and sinks that fail
// are tried again. An agent runs only once.
func (a *Agent) Run(ctx context.Context) error { return a.run(ctx, false) }

// Drain is [Agent.Run] with the sinks only: it opens no source. It returns nil once
// every channel is empty, saved events included, and the sinks have closed. Failing
// sinks are tried until ctx ends, and [Agent.Status] shows the progress.
//
// Drain also fails if events are left that no sink can reach: in a channel with no sink,
// or in a directory that no channel of this configuration opens. It delivers all the
// others first. Remaining dead letters cause only a warning.
func (a *Agent) Drain(ctx context.Context) error { return a.run(ctx, true) }

func (a *Agent) run(ctx context.Context, drain bool) error {
	defer a.logQueue.Flush()
	return a.supervisor.Run(ctx, drain, a.serveCommands)
}

// Put sends copies of events through the interceptors and the selector of the
// named source, which is usually of type embedded. It returns nil once every
// required channel holds them.
//
// Put waits for the agent to start, and for a reload to end. It waits for capacity as
// long as the channels' keep-alive, and then fails with component.ErrFull. Once
// the agent is stopping or draining it fails with [ErrStopped].
func (a *Agent) Put(ctx context.Context, source string, events ...event.Event) error {
	return a.supervisor.Put(ctx, source, events)
}

// Reload reads the configuration again and applies it. Components whose keys and
// channels are unchanged keep running, and channels keep their events. After an error,
// which Reload also logs, the agent keeps running its old configuration.
//
// Reload waits for the agent to start. If ctx ends while the new configuration is being
// applied, the reload still completes.
func (a *Agent) Reload(ctx context.Context) error { return a.supervisor.Reload(ctx) }
