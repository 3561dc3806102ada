package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/monitor"
	"example.com/millrace/agent/plan"
	"example.com/millrace/internal/plural"
)

type checkFlags struct {
	flumeFlags
	stateDir string
	connect  bool
	timeout  time.Duration
}

func newCheck(e *env) *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check -f FILE [-n NAME] [--connect]",
		Short: "List a configuration's problems, and what it will do differently than under Flume",
		Long: `List every error and warning with its line, draw the flow of each agent that has
no error, and say what will be different than under Flume. Without -n, every agent
in the file is checked. --connect also tries each destination and path, as the user
who runs it. Nothing is written, but the commands of external config filters do run.`,
		Example: `  millrace check -f flume.conf
  millrace check -f base.conf -f site.conf -n a1 -Dport=4141
  sudo -u flume millrace check -c conf -f conf/flume.conf --connect`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), e) },
	}
	flags := cmd.Flags()
	f.declare(flags)
	flags.BoolVar(&f.connect, "connect", false, "try each destination and path, and write nothing")
	flags.DurationVar(&f.timeout, "timeout", 15*time.Second, "how long --connect waits for responses")
	flags.StringVar(&f.stateDir, "state-dir", "", "the `DIR` that the agent will be given, for --connect to try")
	return cmd
}

func (f *checkFlags) run(ctx context.Context, e *env) error {
	opts, err := f.options(e)
	if err != nil {
		return err
	}
	if f.timeout <= 0 {
		return usagef("--timeout: want more than 0")
	}
	opts.StateDir = f.stateDir
	if f.stateDir == "" {
		opts.StateDir, err = agent.DefaultStateDir()
		if err != nil && f.connect {
			return err
		}
	}
	return f.report(ctx, e, opts)
}

func (f *checkFlags) report(ctx context.Context, e *env, opts plan.Options) error {
	out := bufio.NewWriter(e.stdout) // keeps the first error for Flush
	problems := scriptWarnings(opts)
	monitoring, err := monitor.Check(opts.Defines, opts.Logger)
	for _, fault := range component.Faults(err) {
		message := "-D" + strings.TrimPrefix(fault.Error(), "config: ")
		problems = append(problems, loader.Problem{Severity: loader.Error, Message: message})
	}
	plans, err := loadAndDraw(ctx, out, opts, problems)
	if err != nil {
		return errors.Join(out.Flush(), err)
	}
	if f.connect {
		_ = out.Flush() // show the output so far while the probes run
		err = probe(ctx, out, plans, f.timeout)
	}
	listExposures(out, plans, monitoring)
	listDifferences(out, plans)
	return errors.Join(out.Flush(), err)
}

// loadAndDraw lists flagProblems, and then those of each agent. It fails if any is an error.
func loadAndDraw(ctx context.Context, out io.Writer, opts plan.Options, flagProblems []loader.Problem) (plans []*loader.Plan, err error) {
	seen, total := map[loader.Problem]bool{}, map[loader.Severity]int{}
	var notes []loader.Problem
	show := func(p *loader.Plan, problems []loader.Problem) {
		for _, problem := range problems {
			switch {
			case problem.Severity == loader.Note:
				notes = append(notes, problem)
			case !seen[problem]: // agents may share a variable
				seen[problem] = true
				total[problem.Severity]++
				fmt.Fprintf(out, "%v\n%s", problem, problem.Advice)
			}
		}
		if p != nil {
			_ = p.Draw(out)
			plans = append(plans, p)
		}
	}
	show(nil, flagProblems)
	if opts.Agent != "" {
		p, problems, _ := loader.Load(ctx, opts) // the error only repeats the problems
		show(p, problems)
	} else {
		for p, problems := range loader.LoadEach(ctx, opts) {
			show(p, problems)
		}
	}
	for _, note := range notes {
		fmt.Fprintln(out, note)
	}

	summary := plural.Count(total[loader.Error], "error") + ", " + plural.Count(total[loader.Warning], "warning")
	if total[loader.Error] > 0 {
		return nil, errors.New(summary)
	}
	fmt.Fprintln(out, summary)
	return plans, nil
}

// probe fails if any target does.
func probe(ctx context.Context, out io.Writer, plans []*loader.Plan, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no response within %v", timeout))
	defer cancel()
	findings := background.Gather(new(component.Goroutines), plans, func(p *loader.Plan) []loader.Finding { return p.Probe(ctx) })

	fmt.Fprintln(out, "\nDestinations and paths:")
	failed := 0
	for _, finding := range findings {
		fmt.Fprintln(out, " ", finding)
		if finding.Failed {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, plural.Count(len(findings), "target"))
	}
	return nil
}

// listDifferences prints each difference once, below the keys that it applies to.
func listDifferences(out io.Writer, plans []*loader.Plan) {
	var texts []string // in the order in which they first come
	keysOf := map[string][]string{}
	for _, p := range plans {
		for _, d := range p.Differences {
			if keysOf[d.Text] == nil {
				texts = append(texts, d.Text)
			}
			keysOf[d.Text] = append(keysOf[d.Text], d.Key)
		}
	}

	fmt.Fprintln(out, "\nDifferent than under Flume:")
	for len(texts) > 0 {
		const maxKeysShown = 5
		keys := keysOf[texts[0]]
		heading := strings.Join(keys[:min(len(keys), maxKeysShown)], ", ")
		if len(keys) > maxKeysShown {
			heading += fmt.Sprintf(" and %d more", len(keys)-maxKeysShown)
		}
		fmt.Fprintln(out, " ", console.Escape(heading))
		hasSameKeys := func(text string) bool { return slices.Equal(keysOf[text], keys) }
		for _, text := range texts {
			if hasSameKeys(text) {
				fmt.Fprintln(out, "    -", console.Escape(text))
			}
		}
		texts = slices.DeleteFunc(texts, hasSameKeys)
	}
}
