package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/millrace/agent"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/monitor"
	"example.com/millrace/agent/plan"
	"example.com/millrace/config"
)

// stateFlags name one agent, and so its state directory.
type stateFlags struct {
	flumeFlags
	stateDir string
}

func (f *stateFlags) declare(flags *pflag.FlagSet) {
	f.flumeFlags.declare(flags)
	flags.StringVar(&f.stateDir, "state-dir", "", "the agent keeps its state below `DIR` (default $STATE_DIRECTORY, or ~/.local/state/millrace)")
}

func (f *stateFlags) options(e *env) (plan.Options, error) {
	opts, err := f.flumeFlags.options(e)
	if err == nil && f.name == "" {
		err = usagef("give the agent's name with -n NAME")
	}
	opts.StateDir = f.stateDir
	return opts, err
}

type agentFlags struct {
	stateFlags
	deadLetterLimit, memoryLimit, logFormat string
	stopTimeout                             time.Duration
	pollSeconds                             uint32
	noReload, failFast, dryRun, drain       bool
}

func newAgent(e *env) *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:     "agent -n NAME -f FILE",
		Aliases: []string{"node"},
		Short:   "Run an agent from a Flume configuration",
		Long: `Run an agent, with the flags of flume-ng agent. A file with any error does not
start. SIGINT or SIGTERM stops it, losing no acknowledged event. SIGHUP, or a change
to the file, reloads it.

With --drain no source is opened, and the status is 0 only if no event is left.`,
		Example: `  millrace agent -n a1 -f flume.conf
  millrace agent -n a1 -f flume.conf -Dflume.monitoring.type=http -Dflume.monitoring.port=34545
  millrace agent -n a1 -f flume.conf --drain`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), e) },
	}
	flags := cmd.Flags()
	f.declare(flags)
	flags.StringVar(&f.deadLetterLimit, "dead-letter-limit", "", fmt.Sprintf("wait for free space once the dead-letter file has this `SIZE`, or never if 0 (default %dMiB)", agent.DefaultDeadLetterLimit>>20))
	flags.StringVar(&f.memoryLimit, "memory-limit", "", "size the default buffers to stay within `SIZE` (default: GOMEMLIMIT, or the container's limit)")
	flags.DurationVar(&f.stopTimeout, "stop-timeout", agent.DefaultStopTimeout, "how long a stop may take, unless a channel is still saving, as a `DURATION` such as 30s")
	flags.StringVar(&f.logFormat, "log-format", "text", "write the log in this `FORMAT`: text or json")
	flags.BoolVar(&f.drain, "drain", false, "run only the sinks, and exit with 0 once every channel is empty")
	flags.BoolVar(&f.failFast, "fail-fast", false, "stop and exit with 1 if a component panics, rather than restart it")
	flags.Uint32VarP(&f.pollSeconds, "poll-interval", "i", 0, "look for a changed file every so many `SECONDS` (default "+agent.DefaultReloadInterval.String()+")")
	flags.BoolVar(&f.noReload, "no-reload-conf", false, "reload only on SIGHUP")
	flags.BoolVarP(&f.dryRun, "dryrun", "d", false, `do only what "millrace check" does`)
	return cmd
}

func (f *agentFlags) run(ctx context.Context, e *env) error {
	if err := e.setLogFormat(f.logFormat); err != nil {
		return err
	}
	opts, err := f.options(e)
	if err != nil {
		return err
	}
	deadLetterLimit, memoryLimit, err := f.limits()
	if err != nil {
		return err
	}
	if f.stopTimeout < time.Second {
		return usagef("--stop-timeout is %s: want at least 1s", f.stopTimeout)
	}
	if f.dryRun {
		return new(checkFlags).report(ctx, e, opts) // as check does without --connect
	}
	e.logsFailure = true // the log never blocks, and an agent must exit for its supervisor to restart it
	warnAboutScript(opts)
	agentConfig := agent.Config{
		Options: opts, FailFast: f.failFast,
		DeadLetterLimit: deadLetterLimit, StopTimeout: f.stopTimeout, ReloadInterval: time.Duration(f.pollSeconds) * time.Second,
	}
	if f.noReload {
		agentConfig.ReloadInterval = -1
	}

	// Either signal would kill the process, and with it what is only in memory.
	defer ignoreSIGPIPE()()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	defer limitMemory(memoryLimit, opts.Logger)()
	defer reduceGCFrequency()()
	a, err := agent.New(ctx, agentConfig)
	if err != nil {
		return err
	}
	server, err := monitor.Listen(opts.Defines, a.Status, opts.Logger)
	if err != nil {
		return err
	}
	if server != nil {
		defer server.Close()
		opts.Logger.Info("the monitoring server is listening", "url", server.URL())
	}
	rememberStateDir(opts)
	defer e.announceStop(ctx, "stopping once the channels are drained or saved; signal again to stop at once")()
	defer background.Go(ctx, func(ctx context.Context) {
		for background.Wait(ctx, hangups) {
			if err := server.Reload(); err != nil {
				e.log.Error("cannot reload the monitoring server; keeping its current settings", "error", err)
			}
			_ = a.Reload(ctx) // it logs its error, and the agent keeps running
		}
	})()

	return e.untilAbort("events in memory channels may be lost", func() error {
		if f.drain {
			return drain(ctx, e, a)
		}
		return a.Run(ctx)
	})
}

// limits returns the values for [agent.Config.DeadLetterLimit] and for [limitMemory].
func (f *agentFlags) limits() (deadLetters, memory int64, err error) {
	_, err = config.Bind(config.Properties{"--dead-letter-limit": f.deadLetterLimit, "--memory-limit": f.memoryLimit}, []config.Key{
		config.Size(&deadLetters, "--dead-letter-limit", "").Default(agent.DefaultDeadLetterLimit),
		config.Size(&memory, "--memory-limit", "").Min(32 << 20),
	})
	if err != nil {
		return 0, 0, usageError{err}
	}
	return cmp.Or(deadLetters, -1), memory, nil
}

// untilAbort waits for work to return, or for a second signal. After that signal it
// returns an error that includes cost, and work runs on until the process exits.
func (e *env) untilAbort(cost string, work func() error) error {
	stopped := make(chan error, 1)
	go func() { stopped <- work() }()
	select {
	case err := <-stopped:
		return err
	case <-e.abort.Done():
		return errors.New("exiting without a clean stop: " + cost)
	}
}
