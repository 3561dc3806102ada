// Package supervisor runs an agent's components as a whole: it starts them, applies
// reloads, restarts channels that panic, and stops them on a schedule. One goroutine,
// that of Run, makes every such change.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/agent/internal/tap"
	"example.com/millrace/agent/plan"
	"example.com/millrace/internal/pace"
)

// ErrStopped means that an agent has stopped, or is stopping.
var ErrStopped = errors.New("the agent has stopped")

// Config holds an agent's settings. The caller fills in the defaults.
type Config struct {
	// Options are loaded at the start and for each reload. Their files are checked for a
	// change at each ReloadInterval, unless that is negative.
	Options        plan.Options
	ReloadInterval time.Duration

	Log             *slog.Logger
	FailFast        bool
	StopTimeout     time.Duration
	DeadLetterLimit int64
}

// A Supervisor is safe for concurrent use.
type Supervisor struct {
	name        string
	stateDir    string
	config      Config
	log         *slog.Logger
	health      *component.Health // of the agent itself
	deadLetters *deadletter.File
	panics      lifecycle.Panics
	stranded    strandedWatch

	taps      map[string]*tap.Point      // used only by New and Run
	commands  chan func(context.Context) // for Run to call
	reloading chan struct{}              // held for a whole reload, so that an older plan never follows a newer
	stopping  chan struct{}              // closed when Run begins to stop
	orphans   *flow                      // used only by Run: the new components of a reload that a stop interrupted

	mu sync.Mutex // guards these
	published
	ran bool
}

// published is the state that Run and reloads share with other goroutines.
type published struct {
	seen   digest // of the files at the last load, whether or not that succeeded
	reload ReloadStatus

	// Only Run changes these, so it reads them without the lock.
	state    component.State // idle or started; only stopping shows a stop
	draining bool
	flow     *flow
	changed  chan struct{} // closed and replaced when components may have started
}

// New loads the configuration.
func New(ctx context.Context, config Config) (*Supervisor, error) {
	s := &Supervisor{
		config: config, log: config.Log, panics: make(lifecycle.Panics, 1),
		reloading: make(chan struct{}, 1), stopping: make(chan struct{}), orphans: &flow{},
		commands: make(chan func(context.Context)), taps: map[string]*tap.Point{},
		stranded:  strandedWatch{found: pace.NewSignal()},
		published: published{seen: digestOf(config.Options.Files), state: component.StateIdle, changed: make(chan struct{})},
	}
	p, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	s.name, s.stateDir = p.Agent, p.StateDir
	s.health = component.NewHealth(slog.New(slog.DiscardHandler)) // each of its conditions has a log line of its own
	s.deadLetters = &deadletter.File{Path: storage.DeadLetters(p.StateDir), Limit: config.DeadLetterLimit}
	s.flow = s.newFlow(p, &flow{})
	return s, nil
}

func (s *Supervisor) load(ctx context.Context) (p *loader.Plan, err error) {
	defer lifecycle.Catch(&err)
	p, problems, err := loader.Load(ctx, s.config.Options)
	loader.Log(s.log, problems)
	return p, err
}

// StateDir returns the agent's own state directory.
func (s *Supervisor) StateDir() string { return s.stateDir }

// DeadLetters returns the agent's dead-letter file.
func (s *Supervisor) DeadLetters() *deadletter.File { return s.deadLetters }

// Run runs the agent until ctx ends or, with drain, its sinks until they have emptied
// their channels. serve runs beside it, while it holds the state directory.
func (s *Supervisor) Run(ctx context.Context, drain bool, serve func(context.Context)) error {
	if err := s.begin(drain); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The stop timeout counts from the moment that ctx ends, whatever the agent is busy
	// with.
	stopBegan := make(chan schedule, 1)
	context.AfterFunc(ctx, func() {
		close(s.stopping)
		stopBegan <- s.scheduleFromNow()
	})

	if drain && storage.Absent(s.stateDir) {
		s.log.Warn("no agent has run in this state directory, so the drain may miss events: "+
			"run it with the agent's own user, working directory, files and --state-dir", "directory", s.stateDir)
	}
	lock, err := storage.LockState(s.stateDir, s.log)
	if err != nil {
		cancel()
		<-stopBegan
		return err
	}
	defer lock.Close()

	background := []*lifecycle.Task{lifecycle.Spawn(ctx, s.watch), lifecycle.Spawn(ctx, s.watchStranded), lifecycle.Spawn(ctx, serve)}
	err = s.start(ctx)
	switch {
	case err != nil:
	case drain:
		err = s.drain(ctx)
	default:
		err = s.supervise(ctx, nil)
	}
	emptied := drain && ctx.Err() == nil && s.flow.isDrained()
	cancel()
	stop := <-stopBegan
	for _, task := range background {
		task.Stop(stop.at(sourcesClosedBy))
	}
	uncancelled := context.WithoutCancel(ctx)
	err = errors.Join(err, s.stop(uncancelled, stop))
	for _, task := range background {
		task.Wait(uncancelled, stop.at(sourcesClosedBy))
	}
	if drain {
		s.reportDeadLetters()
	}
	if emptied {
		err = errors.Join(err, s.checkNothingLeft())
	}
	return err
}

func (s *Supervisor) scheduleFromNow() schedule {
	return schedule{began: time.Now(), timeout: s.config.StopTimeout}
}

// begin marks the agent as started, and fails if it has been started before.
func (s *Supervisor) begin(drain bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ran {
		return errors.New("an agent runs only once: create another with New")
	}
	s.ran, s.draining = true, drain
	if drain {
		s.flow = s.flow.without(&flow{sources: s.flow.sources})
	}
	return nil
}

func (s *Supervisor) start(ctx context.Context) error {
	if err := openChannels(ctx, s.flow.channels); err != nil {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // being stopped is not a failure
		}
		return err
	}
	s.reportUnclaimed()
	s.launch(ctx, s.flow)
	s.log.Info("agent started", "agent", s.name)
	return nil
}

// launch makes f the agent's flow, and starts whatever in it can run.
func (s *Supervisor) launch(ctx context.Context, f *flow) {
	proceed := f.start(ctx, s.draining)
	proceed()
	s.publish(f)
}

func (s *Supervisor) stop(ctx context.Context, stop schedule) error {
	s.log.Info("agent stopping", "agent", s.name)
	all := &flow{
		sources: slices.Concat(s.flow.sources, s.orphans.sources), channels: slices.Concat(s.flow.channels, s.orphans.channels),
		sinks: slices.Concat(s.flow.sinks, s.orphans.sinks), runners: slices.Concat(s.flow.runners, s.orphans.runners),
	}
	if err := all.shutdown(ctx, stop, all.runners); err != nil {
		return err
	}
	s.log.Info("agent stopped", "agent", s.name)
	return nil
}

// supervise makes each change to the running flow, one at a time. At each of
// checks, which may be nil, it returns if the flow is drained.
func (s *Supervisor) supervise(ctx context.Context, checks <-chan time.Time) error {
	var reopen <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-checks:
			if s.flow.isDrained() {
				return nil
			}
		case command := <-s.commands:
			command(ctx)
		case err := <-s.panics:
			if s.config.FailFast {
				return fmt.Errorf("stopping the agent, because --fail-fast (Config.FailFast) is set: %w", err)
			}
			s.flow.closeBroken(ctx, s.scheduleFromNow())
		case <-reopen:
			s.flow.reopenChannels(ctx)
			s.launch(ctx, s.flow)
		}
		reopen = s.flow.nextReopen()
	}
}

// publish makes f the running flow.
func (s *Supervisor) publish(f *flow) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state, s.flow = component.StateStart, f
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Supervisor) current() published {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published
}
