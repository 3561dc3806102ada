package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/ownlog"
)

// ErrStopped means that an agent has stopped, or is stopping.
var ErrStopped = errors.New("the agent has stopped")

// An Agent is one running flow of events. It is safe for concurrent use.
type Agent struct {
	name     string
	stateDir string
	config   Config
	log      *slog.Logger
	shared   *services

	reloader  *reloader
	replaying chan struct{} // held for a whole replay
	stopping  chan struct{} // closed when Run begins to stop
	strays    []*channel    // Run's own: the new channels of a reload that the stop overtook

	mu       sync.Mutex // guards the fields below, which only Run changes
	ran      bool
	draining bool
	state    component.State
	flow     *flow
	changed  chan struct{} // closed and replaced when sources may have started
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
	config.ReloadInterval = cmp.Or(config.ReloadInterval, DefaultReloadInterval)
	a := &Agent{
		config:    config,
		log:       ownlog.New(config.Logger),
		reloader:  newReloader(config.Files),
		replaying: make(chan struct{}, 1),
		stopping:  make(chan struct{}),
		state:     component.StateIdle,
		changed:   make(chan struct{}),
	}
	p, err := a.load(ctx)
	if err != nil {
		return nil, err
	}
	a.name, a.stateDir = p.Agent, p.StateDir
	a.shared = &services{
		deadLetters: &deadletter.File{Path: storage.DeadLetters(p.StateDir), Limit: cmp.Or(config.DeadLetterLimit, DefaultDeadLetterLimit)},
		panics:      make(chan error, 1),
	}
	a.flow = newFlow(p, &flow{}, a.shared)
	return a, nil
}

func (a *Agent) load(ctx context.Context) (p *loader.Plan, err error) {
	defer catch(&err)
	p, problems, err := loader.Load(ctx, a.config.Options)
	loader.Log(a.log, problems)
	return p, err
}

// Run starts the agent and keeps it going until ctx ends. It then stops the
// sources, lets the sinks drain for up to five seconds, and closes the channels,
// which keep what is left for the next start. The stop takes under ten seconds.
//
// Run fails if the state folder or a channel cannot be opened, if a channel
// cannot keep its events, or on a panic under [Config.FailFast]. Sources and
// sinks that fail are tried again. An agent runs only once.
func (a *Agent) Run(ctx context.Context) error { return a.run(ctx, false) }

func (a *Agent) run(ctx context.Context, drain bool) error {
	if err := a.begin(drain); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Whoever sends the signal counts from then, whatever the agent is busy with.
	signalled := make(chan time.Time, 1)
	context.AfterFunc(ctx, func() {
		close(a.stopping)
		signalled <- time.Now()
	})

	if drain && storage.IsUnused(a.stateDir) {
		a.log.Warn("no agent has run in this state folder, so the drain may miss events: "+
			"give it the agent's own user, working folder, files and --state-dir", "folder", a.stateDir)
	}
	lock, err := storage.LockState(a.stateDir, a.log)
	if err != nil {
		cancel()
		<-signalled
		a.publish(component.StateStop, a.flow)
		return err
	}
	defer lock.Close()

	watcher := spawn(ctx, nil, a.watch)
	replayer := spawn(ctx, nil, a.serveReplays)
	switch err = a.start(ctx); {
	case err != nil:
	case drain:
		err = a.drain(ctx)
	default:
		err = a.supervise(ctx, nil)
	}
	emptied := drain && ctx.Err() == nil && a.flow.isDrained()
	cancel()
	began := <-signalled
	watcher.cancel()
	replayer.cancel()
	lasting := context.WithoutCancel(ctx)
	err = errors.Join(err, a.stop(lasting, began))
	watcher.wait(lasting, began.Add(channelsClosedBy))
	replayer.wait(lasting, began.Add(channelsClosedBy))
	if drain {
		a.reportDeadLetters()
	}
	if emptied {
		err = errors.Join(err, a.checkNothingLeft())
	}
	return err
}

// begin uses up the agent's one run.
func (a *Agent) begin(drain bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ran {
		return errors.New("an agent runs only once: make another with New")
	}
	a.ran, a.draining = true, drain
	if drain {
		a.flow = &flow{channels: a.flow.channels, sinks: a.flow.sinks, groups: a.flow.groups}
	}
	return nil
}

func (a *Agent) start(ctx context.Context) error {
	if err := a.flow.openChannels(ctx); err != nil {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // being stopped is no failure
		}
		return err
	}
	a.reportUnclaimed()
	a.launch(ctx, a.flow)
	a.log.Info("agent started", "agent", a.name)
	return nil
}

// launch makes f the agent's flow, and starts whatever in it can run.
func (a *Agent) launch(ctx context.Context, f *flow) {
	f.launch(ctx)
	a.publish(component.StateStart, f)
}

func (a *Agent) stop(ctx context.Context, began time.Time) error {
	a.log.Info("agent stopping", "agent", a.name)
	a.publish(component.StateStop, a.flow)
	all := *a.flow
	all.channels = slices.Concat(all.channels, a.strays)
	if err := all.halt(ctx, began, drainAll); err != nil {
		return err
	}
	a.log.Info("agent stopped", "agent", a.name)
	return nil
}

// supervise makes each change to the running flow, one at a time. At each of
// checks, which may be nil, it returns if the flow is drained.
func (a *Agent) supervise(ctx context.Context, checks <-chan time.Time) error {
	var mend <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-checks:
			if a.flow.isDrained() {
				return nil
			}
		case request := <-a.reloader.requests:
			request.result <- a.apply(ctx, request.plan)
		case err := <-a.shared.panics:
			if a.config.FailFast {
				return fmt.Errorf("failing fast: %w", err)
			}
			a.flow.haltBroken(ctx)
		case <-mend:
			a.flow.mend(ctx)
			a.launch(ctx, a.flow)
		}
		mend = a.flow.nextMend()
	}
}

func (a *Agent) publish(state component.State, f *flow) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state, a.flow = state, f
	close(a.changed)
	a.changed = make(chan struct{})
}

// Status returns a snapshot of the agent. It is cheap enough to call every second.
func (a *Agent) Status() Status {
	a.mu.Lock()
	status, f := Status{Name: a.name, State: a.state, Draining: a.draining}, a.flow
	a.mu.Unlock()
	if isClosed(a.stopping) {
		status.State = component.StateStop // whatever Run is still busy with
	}
	status.DeadLetters = a.deadLetterStatus()
	for _, s := range f.sources {
		status.Sources = append(status.Sources, s.status())
	}
	for _, c := range f.channels {
		channel := c.status()
		channel.Required = slices.ContainsFunc(f.sources, func(s *source) bool { return s.requires(c) })
		status.Channels = append(status.Channels, channel)
	}
	for _, g := range f.groups {
		status.Sinks = g.appendStatus(status.Sinks)
	}
	return status
}
