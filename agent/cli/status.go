package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/cli/internal/statusview"
	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/control"
	"example.com/millrace/internal/pace"
)

const (
	statusInterval = time.Second
	statusTimeout  = 5 * time.Second
	// clearScreen also moves the cursor to the top.
	clearScreen = "\x1b[H\x1b[J"
)

var errNoResponse = errors.New("the agent does not respond: it may be suspended, or blocked on a disk")

type statusFlags struct {
	stateFlags
	watch, json bool
}

func newStatus(e *env) *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is wrong with a running agent, and how its events flow",
		Long: `List each problem with its component, its cause and the next step. Then show each
component's rate, backlog and lag. The exit status is 1 if there is a problem.` + findHelp,
		Example: `  millrace status
  millrace status --watch
  millrace status -n a1 --json | jq .problems`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), e) },
	}
	f.declare(cmd.Flags())
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, "show it again every second, until SIGINT")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object, with exact figures")
	return cmd
}

func (f *statusFlags) run(ctx context.Context, e *env) error {
	stateDir, err := f.findRunning()
	if err != nil {
		return err
	}
	var rates statusview.Rates
	if _, err := nextReport(ctx, stateDir, &rates); err != nil {
		return err
	}
	return e.untilAbort("the output is blocked", func() error {
		var verdict error
		for pace.Sleep(ctx, statusInterval) {
			report, err := nextReport(ctx, stateDir, &rates)
			if ctx.Err() != nil {
				break
			}
			if err != nil && !f.watch {
				return err
			}
			verdict = errors.Join(err, statusview.Verdict(report))
			showErr := f.show(e, report, err)
			if showErr != nil || !f.watch {
				return errors.Join(showErr, verdict)
			}
		}
		if !f.watch {
			return context.Cause(ctx)
		}
		return verdict
	})
}

func nextReport(ctx context.Context, stateDir string, rates *statusview.Rates) (command.Report, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, statusTimeout, errNoResponse)
	defer cancel()
	report, err := command.Status.Call(ctx, stateDir, control.None{}, nil)
	if err == nil {
		rates.Update(&report)
	}
	return report, err
}

// show prints a report, or why there is none, since --watch goes on while the agent restarts.
func (f *statusFlags) show(e *env, report command.Report, failure error) error {
	screen, before, after := statusview.ScreenOf(e.stdout), "", ""
	switch {
	case !f.watch || f.json:
		screen.Height = 0
	case console.IsTerminal(e.stdout):
		before = clearScreen
	default:
		after = "\n"
	}
	var err error
	switch {
	case failure != nil:
		_, err = io.WriteString(e.stdout, before)
		fmt.Fprintln(e.stderr, time.Now().Format(time.TimeOnly), console.Escape(failure.Error()))
	case f.json:
		err = console.WriteJSON(e.stdout, report)
	default:
		_, err = io.WriteString(e.stdout, before+statusview.Status(report, screen)+after)
	}
	return err
}
