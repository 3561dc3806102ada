package cli

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/storage"
)

func newSource(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "source",
		Short: "Rewind or skip one file that a source follows",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("want rewind or skip") },
	}
	cmd.AddCommand(newSeek(e, true, &cobra.Command{
		Use:     "rewind SOURCE FILE",
		Short:   "Read one file again from its beginning",
		Long:    "Make a running source read one file again from its beginning. Its lines are sent again." + findHelp,
		Example: "  millrace source rewind r1 /var/log/app/app.log",
	}), newSeek(e, false, &cobra.Command{
		Use:   "skip SOURCE FILE",
		Short: "Skip the unread lines of one file",
		Long: `Make a running source read only what is added to one file from now on. The bytes that
it skips are counted as lost.` + findHelp,
		Example: "  millrace source skip r1 /var/log/app/debug.log",
	}))
	return cmd
}

// newSeek completes the command that rewinds, or the one that skips.
func newSeek(e *env, rewind bool, cmd *cobra.Command) *cobra.Command {
	var f stateFlags
	f.declare(cmd.Flags())
	cmd.Args = cobra.ExactArgs(2)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return e.untilAbort("the position may have been moved", func() error {
			return seek(cmd.Context(), e, &f, command.SeekArgs{Source: args[0], Input: args[1], Rewind: rewind})
		})
	}
	return cmd
}

func seek(ctx context.Context, e *env, f *stateFlags, args command.SeekArgs) error {
	stateDir, err := f.findRunning()
	if err != nil {
		return err
	}
	// The agent has another working directory. An input that is no file keeps its name.
	if path, err := filepath.Abs(args.Input); err == nil && storage.Exists(path) {
		args.Input = path
	}
	move, err := command.Seek.Call(ctx, stateDir, args, nil)
	if err != nil {
		return err
	}
	result := fmt.Sprintf("moved from offset %d to %d", move.From, move.To)
	if move.From == move.To {
		result = fmt.Sprintf("already at offset %d", move.To)
	}
	_, err = fmt.Fprintf(e.stdout, "%s: %s\n", console.Escape(args.Input), result)
	return err
}
