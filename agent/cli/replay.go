package cli

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"

	"example.com/millrace/agent"
	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/internal/plural"
)

type replayFlags struct {
	stateFlags
	which agent.ReplayOptions
}

func newReplay(e *env) *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Send an agent's dead letters again, through the component that each came from",
		Long: `Put each dead letter back where it left the flow: at its own sink and no other, at
its source's interceptors, selector or channel, or at the end of the channel that it
was skipped from. A running agent does the work itself.

A dead letter is removed from the file once it is delivered, and kept if it fails
again. The exit status is 0 only if all that were selected were delivered. SIGINT or
SIGTERM stops after the batch in flight, and the next replay resumes from there.` + findHelp + `
A stopped agent needs -n and -f.`,
		Example: `  millrace replay
  millrace replay -n a1 -f flume.conf --sink k1 --state-dir /var/lib/millrace`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), e) },
	}
	f.declare(cmd.Flags())
	cmd.Flags().StringArrayVar(&f.which.Sinks, "sink", nil, "replay only the dead letters of the sink `NAME`; may be repeated")
	cmd.Flags().StringArrayVar(&f.which.Channels, "channel", nil, "replay only the events skipped from the channel `NAME`; may be repeated")
	cmd.Flags().StringArrayVar(&f.which.Sources, "source", nil, "replay only the dead letters of the source `NAME`; may be repeated")
	return cmd
}

func (f *replayFlags) run(ctx context.Context, e *env) error {
	defer e.announceStop(ctx, "stopping after the batch in flight; signal again to stop at once")()
	return e.untilAbort("the batch in flight may be sent again", func() error {
		var tried, total atomic.Int64
		hide := e.stderr.ShowEvents("replaying", func() (int64, int64) { return tried.Load(), total.Load() })
		f.which.Progress = func(n, of int64) {
			tried.Store(n)
			total.Store(of)
		}
		report, err := f.replay(ctx, e)
		hide()
		printReplay(e.stdout, report, err == nil)
		return err
	})
}

func (f *replayFlags) replay(ctx context.Context, e *env) (agent.ReplayReport, error) {
	stateDir, err := f.findRunning()
	if err == nil {
		return command.Replay[agent.ReplayOptions, agent.ReplayReport]().Call(ctx, stateDir, f.which, command.OnProgress(f.which.Progress))
	}
	opts, err := f.stoppedOptions(e, err)
	if err != nil {
		return agent.ReplayReport{}, err
	}
	return agent.Replay(ctx, agent.Config{Options: opts}, f.which)
}

func printReplay(w io.Writer, report agent.ReplayReport, succeeded bool) {
	list := func(role string, parts []agent.ComponentReplay) {
		for _, c := range parts {
			fmt.Fprintf(w, "%s %s: %s delivered, %d kept\n", role, console.Escape(c.Name), plural.Count(c.Delivered, "dead letter"), c.Letters-c.Delivered)
		}
	}
	list("channel", report.Channels)
	list("sink", report.Sinks)
	list("source", report.Sources)
	if succeeded && len(report.Channels)+len(report.Sinks)+len(report.Sources) == 0 && report.Unreadable == 0 {
		fmt.Fprintln(w, "no dead letters to replay")
	}
	if report.Unreadable > 0 {
		fmt.Fprintf(w, "unreadable: %s kept; a dead letter is one line of JSON, with a body and a component\n", plural.Count(report.Unreadable, "line"))
	}
}
