package cli

import (
	"github.com/spf13/cobra"

	"example.com/millrace/agent/cli/internal/statusview"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/storage"
)

type deadLetterFlags struct {
	stateFlags
	json bool
}

func newDeadLetters(e *env) *cobra.Command {
	var f deadLetterFlags
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "Count an agent's dead letters by component and reason",
		Long: `Count the dead letters of a running or stopped agent, the most frequent reason first.
Reasons that differ only in numbers and quoted text count as one.` + findHelp,
		Example: `  millrace dead-letters
  millrace dead-letters -n a1 --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return e.untilAbort("the output is not complete", func() error { return f.run(e) })
		},
	}
	f.declare(cmd.Flags())
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object for each reason")
	return cmd
}

func (f *deadLetterFlags) run(e *env) error {
	stateDir, err := f.find(true)
	if err != nil {
		return err
	}
	path := storage.DeadLetters(stateDir)
	groups, err := deadletter.Summarize(path)
	if err != nil {
		return err
	}
	if !f.json {
		_, err := e.stdout.Write([]byte(statusview.DeadLetters(path, groups, statusview.ScreenOf(e.stdout).Width)))
		return err
	}
	for _, group := range groups {
		if err := console.WriteJSON(e.stdout, group); err != nil {
			return err
		}
	}
	return nil
}
