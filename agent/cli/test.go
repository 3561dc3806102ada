package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/cli/internal/dryrun"
	"example.com/millrace/agent/cli/internal/linesend"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/event"
)

type testFlags struct {
	flumeFlags
	source, expect string
	headers        []string
	json, events   bool
}

func newTest(e *env) *cobra.Command {
	var f testFlags
	cmd := &cobra.Command{
		Use:   "test -f FILE [--source NAME] [SAMPLE...]",
		Short: "Show what a source's interceptors, selector and sinks would do with sample lines",
		Long: `Split each SAMPLE file, or standard input, into events as the source would, and show
which interceptor changes or drops each, its channels, and the path or topic that
each sink would choose. No port is opened and nothing is written.

To keep a configuration right in CI, save the output of --json, and give it to
--expect. The exit status is then 1 if any result differs.`,
		Example: `  millrace test -f flume.conf access.log
  echo '{"level":"debug"}' | millrace test -f flume.conf --source r1
  millrace test -f flume.conf --json sample.log > expected.jsonl
  millrace test -f flume.conf --expect expected.jsonl sample.log`,
		RunE: func(cmd *cobra.Command, samples []string) error {
			return f.run(cmd.Context(), e, samples)
		},
	}
	flags := cmd.Flags()
	f.declare(flags)
	flags.StringVar(&f.source, "source", "", "the source's `NAME`, if there are several")
	flags.BoolVar(&f.events, "events", false, "read each line as an event in JSON, as listen --json and tap print it")
	flags.StringArrayVar(&f.headers, "header", nil, "give each event a header, as `KEY=VALUE`, as its sender would; may be repeated")
	flags.BoolVar(&f.json, "json", false, "print each result as a line of JSON")
	flags.StringVar(&f.expect, "expect", "", "compare with the results in `FILE`, and print only those that differ")
	cmd.MarkFlagsMutuallyExclusive("json", "expect")
	return cmd
}

func (f *testFlags) run(ctx context.Context, e *env, samples []string) error {
	headers, err := parseHeaders(f.headers)
	if err != nil {
		return err
	}
	plan, source, err := f.load(ctx, e)
	if err != nil {
		return err
	}
	report := testReport{out: bufio.NewWriter(e.stdout), json: f.json, comparing: f.expect != "", outcomes: map[dryrun.Outcome]int{}}
	if report.comparing {
		content, err := readSample(ctx, e, f.expect)
		if err == nil {
			report.expected, err = dryrun.ParseExpectations(content)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.expect, err)
		}
	}
	if len(samples) == 0 {
		samples = []string{"-"}
	}
	for _, name := range samples {
		events, err := f.eventsOf(ctx, e, source, name)
		for i := 0; i < len(events) && ctx.Err() == nil; i++ {
			for _, h := range headers {
				events[i].Headers.Set(h.Key, h.Value)
			}
			report.add(dryrun.Run(plan, source, events[i]))
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return errors.Join(report.out.Flush(), fmt.Errorf("%s: %w", name, err))
		}
	}
	return report.finish(e.stderr)
}

// load returns the one source that the flags select.
func (f *testFlags) load(ctx context.Context, e *env) (*loader.Plan, *loader.Source, error) {
	opts, err := f.options(e)
	if err != nil {
		return nil, nil, err
	}
	opts.StateDir = os.TempDir() // never used, and the default needs a home directory
	if agents := loader.Agents(opts); opts.Agent == "" && len(agents) > 0 {
		if len(agents) > 1 {
			return nil, nil, usagef("give one of these agents with -n: %s", strings.Join(agents, ", "))
		}
		opts.Agent = agents[0]
	}
	plan, problems, err := loader.Load(ctx, opts)
	for _, problem := range problems {
		if problem.Severity != loader.Note {
			fmt.Fprintf(e.stderr, "%v\n%s", problem, problem.Advice)
		}
	}
	if err != nil {
		return nil, nil, errors.New("the configuration has errors")
	}
	var names []string
	for _, source := range plan.Sources {
		names = append(names, source.Name)
	}
	switch i := slices.Index(names, f.source); {
	case i >= 0:
		return plan, plan.Sources[i], nil
	case len(names) == 0:
		return nil, nil, fmt.Errorf("the agent %s has no source", plan.Agent)
	case len(names) > 1 || f.source != "":
		return nil, nil, usagef("give one of these sources with --source: %s", strings.Join(names, ", "))
	}
	return plan, plan.Sources[0], nil
}

// eventsOf returns the events of a sample. There may be events as well as an error.
func (f *testFlags) eventsOf(ctx context.Context, e *env, source *loader.Source, name string) ([]event.Event, error) {
	sample, err := readSample(ctx, e, name)
	switch {
	case err != nil:
		return nil, err
	case f.events:
		return dryrun.Decode(sample)
	case name == "-":
		name = "stdin"
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	return dryrun.Frame(source.Component, path, sample)
}

// readSample reads a file, or standard input for "-".
func readSample(ctx context.Context, e *env, name string) ([]byte, error) {
	return linesend.Await(ctx, func() ([]byte, error) {
		if name == "-" {
			if terminal, ok := e.stdin.(io.Writer); ok && console.IsTerminal(terminal) {
				fmt.Fprintln(e.stderr, "type or paste sample lines, and then press Ctrl-D")
			}
			return dryrun.ReadAll(e.stdin)
		}
		file, err := os.Open(name)
		if err != nil {
			return nil, errors.Unwrap(err) // the caller adds the name
		}
		defer file.Close()
		return dryrun.ReadAll(file)
	})
}
