package cli

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/internal/plural"
)

type tapFlags struct {
	stateFlags
	count int64
}

func newTap(e *env) *cobra.Command {
	var f tapFlags
	cmd := &cobra.Command{
		Use:   "tap COMPONENT",
		Short: "Print events as they pass a source, a channel or a sink",
		Long: `Print events in the JSON of listen --json: as they leave a source's interceptors,
as a channel stores them, or as a sink is given them, again at each retry. If a name
has several roles, write it as in sink:NAME.

A tap never slows the flow. It takes up to 1000 events and 4 MiB a second, and when
it ends it says how many it skipped.` + findHelp,
		Example: `  millrace tap r1
  millrace tap k1 --count 10 | jq -r .body`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), e, args[0]) },
	}
	f.declare(cmd.Flags())
	cmd.Flags().Int64Var(&f.count, "count", 0, "stop after `N` events (default: at SIGINT)")
	return cmd
}

func (f *tapFlags) run(ctx context.Context, e *env, name string) error {
	if f.count < 0 || f.count == 0 && f.flags.Changed("count") {
		return usagef("--count is %d: want 1 or more", f.count)
	}
	stateDir, err := f.findRunning()
	if err != nil {
		return err
	}
	defer ignoreSIGPIPE()()
	return e.untilAbort("the output is blocked", func() error {
		var began bool
		var shown, skipped int64
		_, err := command.Tap.Call(ctx, stateDir, command.TapArgs{Component: name, Count: f.count}, func(events command.Events) error {
			if !began {
				fmt.Fprintf(e.stderr, "tapping %s\n", console.Escape(name))
			}
			_, err := e.stdout.Write(events.Lines)
			if skipped == 0 && events.Skipped > 0 {
				fmt.Fprintln(e.stderr, "the flow is faster than the tap, so this is a sample")
			}
			began, shown, skipped = true, shown+events.Count, skipped+events.Skipped
			return err
		})
		if !began {
			return err
		}
		fmt.Fprintf(e.stderr, "showed %s, skipped %d\n", plural.Count(shown, "event"), skipped)
		if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) {
			return nil //nolint:nilerr // these are the ways to end a tap
		}
		return err
	})
}
