package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/millrace/agent"
	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/internal/plural"
)

type skipFlags struct {
	stateFlags
	count int64
}

func newChannelSkip(e *env) *cobra.Command {
	var f skipFlags
	cmd := &cobra.Command{
		Use:   "skip CHANNEL",
		Short: "Move the events at a channel's head to the dead-letter file",
		Long: `Move a channel's oldest events to the dead-letter file, when a sink fails or hangs on
them. The channel's sinks are interrupted, and then go on with the next event.
"millrace replay --channel CHANNEL" puts the events back at the end of the channel.` + findHelp + `
A stopped agent needs -n and -f.`,
		Example: `  millrace channel skip c1
  millrace channel skip c1 --count 100 -n a1 -f flume.conf`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), e, args[0]) },
	}
	f.declare(cmd.Flags())
	cmd.Flags().Int64Var(&f.count, "count", 1, "move up to `N` events")
	return cmd
}

func (f *skipFlags) run(ctx context.Context, e *env, channel string) error {
	if f.count < 1 {
		return usagef("--count is %d: want 1 or more", f.count)
	}
	return e.untilAbort("some events may have been skipped", func() error {
		skipped, err := f.skip(ctx, e, channel)
		switch {
		case skipped > 0:
			fmt.Fprintf(e.stdout, "moved %s from channel %s to the dead-letter file\n", plural.Count(skipped, "event"), console.Escape(channel))
		case err == nil:
			return fmt.Errorf("channel %s has no events to skip", channel)
		}
		return err
	})
}

func (f *skipFlags) skip(ctx context.Context, e *env, channel string) (int64, error) {
	stateDir, err := f.findRunning()
	if err == nil {
		return command.Skip.Call(ctx, stateDir, command.SkipArgs{Channel: channel, Count: f.count}, nil)
	}
	opts, err := f.stoppedOptions(e, err)
	if err != nil {
		return 0, err
	}
	return agent.Skip(ctx, agent.Config{Options: opts}, channel, f.count)
}
