package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/plan"
)

func newCheck(e *env) *cobra.Command {
	var f flumeFlags
	cmd := &cobra.Command{
		Use:   "check -f FILE [-n NAME]",
		Short: "List the problems in a configuration, and draw its flow",
		Long: `List every error and warning with its line, and draw the flow of each agent that
has no error. Without -n, every agent in the file is checked. No port is opened
and no data is touched, but the commands of external config filters do run.`,
		Example: `  millrace check -f flume.conf
  millrace check -f base.conf -f site.conf -n a1 -Dport=4141`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts, err := f.options(e)
			if err != nil {
				return err
			}
			return check(cmd.Context(), e, opts)
		},
	}
	f.declare(cmd.Flags())
	return cmd
}

func check(ctx context.Context, e *env, opts plan.Options) error {
	out := bufio.NewWriter(e.stdout) // keeps the first error for Flush
	seen, total := map[plan.Problem]bool{}, map[plan.Severity]int{}
	show := func(p *plan.Plan, problems []plan.Problem) {
		for _, problem := range problems {
			if !seen[problem] { // agents may share a variable
				seen[problem] = true
				total[problem.Severity]++
				fmt.Fprintln(out, problem)
			}
		}
		if p != nil {
			_ = p.Draw(out)
		}
	}
	if opts.Agent != "" {
		p, problems, _ := plan.Load(ctx, opts) // the error only repeats the problems
		show(p, problems)
	} else {
		for p, problems := range plan.LoadEach(ctx, opts) {
			show(p, problems)
		}
	}

	summary := count(total[plan.Error], "error") + ", " + count(total[plan.Warning], "warning")
	if total[plan.Error] > 0 {
		return errors.Join(out.Flush(), errors.New(summary))
	}
	fmt.Fprintln(out, summary)
	return out.Flush()
}
