package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/rpc"
	"example.com/millrace/agent/test/bench/workload"
)

type options struct {
	harness.Options
	suites []string
	write  bool
	page   string
}

func parseOptions(args []string) (options, error) {
	var names []string
	for _, s := range suites {
		names = append(names, s.Name)
	}

	var o options
	flags := pflag.NewFlagSet("bench", pflag.ExitOnError)
	flags.SortFlags = false
	flags.StringSliceVar(&o.suites, "suites", names, "suites to run")
	flags.StringSliceVar(&o.Transports, "transports", rpc.Transports, "transports to keep, in suites with a row for each")
	flags.StringSliceVar(&o.Shapes, "shapes", rpc.Shapes(), "shapes (batch x callers) to keep, in suites with a row for each")
	flags.BoolVar(&o.Java, "java", true, "include Java Flume; without it only Go is needed")
	flags.StringVar(&o.Millrace, "millrace", "", "the millrace binary to measure (default: built from this tree)")
	flags.StringVar(&o.Baseline, "baseline", "", "another millrace binary, which the suite standard measures in turns with the first")
	flags.DurationVar(&o.Duration, "duration", time.Second, "length of one measurement")
	flags.IntVar(&o.Rounds, "rounds", 3, "measurements of each contender, of which the median is reported")
	flags.DurationVar(&o.WarmUp, "warm-up", 20*time.Second, "load on a new Java client and agent before they are measured; an agent alone gets half")
	flags.DurationVar(&o.HungDuration, "hung-duration", 40*time.Second, "length of the suite hung")
	// Flume's default. With a small file channel the result would depend on Java's sink, which sleeps whenever it catches up.
	flags.IntVar(&o.FileCapacity, "file-capacity", 1_000_000, "capacity of both agents' file channels")
	flags.StringVar(&o.JavaHeap, "java-heap", "256m", "limit on Java's heap in the suites footprint and collect")
	flags.BoolVar(&o.write, "write", false, "put the tables into the page, and the chart beside it")
	flags.StringVar(&o.page, "page", report.Page, "the page for --write; the default one also updates the summary in the README and docs/performance.md")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.Rounds < 1 || o.Duration <= 0 || o.HungDuration <= 0:
		return o, errors.New("--rounds, --duration and --hung-duration must be more than 0")
	case o.FileCapacity < workload.SinkBatch:
		return o, fmt.Errorf("--file-capacity must be %d or more", workload.SinkBatch)
	case o.write && o.Rounds < 3:
		return o, errors.New("--write needs 3 rounds or more")
	case o.write && o.Baseline != "":
		return o, errors.New("--write cannot be used with --baseline: the page shows one build")
	}
	if o.write {
		if _, err := os.Stat(o.page); err != nil {
			return o, fmt.Errorf("--write needs a page to update: %w", err)
		}
	}
	return o, errors.Join(
		checkChoices("suite", o.suites, names),
		checkChoices("transport", o.Transports, rpc.Transports),
		checkChoices("shape", o.Shapes, rpc.Shapes()),
		checkBinary("--millrace", o.Millrace),
		checkBinary("--baseline", o.Baseline))
}

func checkChoices(kind string, chosen, valid []string) error {
	for _, name := range chosen {
		if !slices.Contains(valid, name) {
			return fmt.Errorf("unknown %s %q: choose from %s", kind, name, strings.Join(valid, ", "))
		}
	}
	return nil
}

func checkBinary(flag, path string) error {
	if _, err := exec.LookPath(path); path != "" && err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}
