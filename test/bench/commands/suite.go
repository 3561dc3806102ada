// Package commands has the suite that measures each command of millrace, from its launch to its exit, at two sizes of input.
package commands

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"strconv"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
)

// Suite is the package's suite.
var Suite = harness.Suite{Name: "commands", Run: run}

// A commandCase is one command on one kind of input.
type commandCase struct {
	title   string
	input   input
	java    bool
	prepare preparer
}

// A preparer sets up a job's input, and returns the trial of the command.
type preparer func(context.Context, job) (measure.Trial, error)

// An input is a number of items: events, or components if log is nil.
type input struct {
	title string
	items int
	log   workload.Log
}

// A job is a case at one size.
type job struct {
	*harness.Harness
	log   workload.Log
	items int
	dir   string // temporary
}

var (
	accessLines    = input{"access log", 50_000, workload.AccessLog}
	fewerLines     = input{"access log", 5_000, workload.AccessLog}
	tinyLines      = input{"20-byte lines", 50_000, workload.BodiesOf(20)}
	largeLines     = input{"1 MB lines", 10, workload.BodiesOf(1e6)}
	hugeLines      = input{"15 MB lines", 1, workload.BodiesOf(15e6)}
	manyHeaders    = input{"30 headers", 10_000, workload.WithHeaders(30)}
	manyComponents = input{"components", workload.ManyComponents, nil}
)

var commandCases = []commandCase{
	{title: "`send`", input: accessLines, prepare: sending(plainLine)},
	{title: "`send`", input: tinyLines, prepare: sending(plainLine)},
	{title: "`send`", input: largeLines, prepare: sending(plainLine)},
	{title: "`send`", input: hugeLines, prepare: sending(plainLine)},
	{title: "`send --json`", input: accessLines, prepare: sending(jsonLine, "--json")},
	{title: "`send --json`", input: largeLines, prepare: sending(jsonLine, "--json")},
	{title: "`send --json`", input: manyHeaders, prepare: sending(jsonLine, "--json")},
	{title: "`listen --quiet`", input: accessLines, prepare: listening("--quiet")},
	{title: "`listen`", input: accessLines, prepare: listening()},
	{title: "`listen --json`", input: accessLines, prepare: listening("--json")},
	{title: "`listen --json`", input: largeLines, prepare: listening("--json")},
	{title: "`listen --json`", input: manyHeaders, prepare: listening("--json")},
	{title: "`avro-client`", input: fewerLines, prepare: ourAvroClient},
	{title: "`flume-ng avro-client`", input: fewerLines, java: true, prepare: javaAvroClient},
	{title: "`check`", input: manyComponents, prepare: checking(false)},
	{title: "`check --connect`", input: manyComponents, prepare: checking(true)},
	{title: "`channel stat`", input: accessLines, prepare: channelStat},
	{title: "`channel dump`", input: accessLines, prepare: channelDump},
	{title: "`agent --drain`", input: accessLines, prepare: draining},
	{title: "`replay`", input: fewerLines, prepare: replaying},
}

func run(ctx context.Context, h *harness.Harness) (report.Section, error) {
	table := report.Table{{"Command and input", "Items", "Time", "CPU", "Peak memory", "Ten times the items: time", "CPU", "Peak memory", "CPU grew"}}
	for _, c := range commandCases {
		if c.java && !h.Java {
			continue
		}
		row := []string{c.title + ", " + c.input.title, strconv.Itoa(c.input.items)}
		log.Print("  ", row[0])
		var cpu [2]float64
		for i, items := range []int{c.input.items, 10 * c.input.items} {
			s, err := c.measure(ctx, h, items)
			if err != nil {
				return report.Section{}, fmt.Errorf("%d of %s: %w", items, c.input.title, err)
			}
			cpu[i] = s.CPU * float64(items)
			row = append(row, report.Time(1e9*float64(items)/s.Rate), report.Time(cpu[i]), report.Bytes(s.Memory))
		}
		table.Add(append(row, report.Ratio(cpu[1], cpu[0]))...)
	}
	return report.Sectionf(table.String(), "Rounds: %d, each with a new process; the figures are medians.", h.Rounds), nil
}

func (c commandCase) measure(ctx context.Context, h *harness.Harness, items int) (measure.Sample, error) {
	medians, err := h.Alternate(ctx, []harness.Contender{{Name: c.title}}, func(ctx context.Context, h *harness.Harness, _ harness.Contender) (measure.Trial, error) {
		dir, err := h.TempDir()
		if err != nil {
			return nil, err
		}
		return c.prepare(ctx, job{Harness: h, log: c.input.log, items: items, dir: dir})
	})
	return medians[c.title], err
}

// run measures one run of millrace.
func (j job) run(ctx context.Context, stdout io.Writer, args ...string) (measure.Sample, error) {
	cmd, err := measure.Start(ctx, stdout, j.Millrace, args...)
	if err != nil {
		return measure.Sample{}, err
	}
	if err := cmd.Wait(500 * time.Microsecond); err != nil {
		return measure.Sample{}, err
	}
	return cmd.Sample(int64(j.items)), nil
}

// printing returns a trial that fails unless the command prints want, the given number of times.
func (j job) printing(want string, times int, args ...string) measure.Trial {
	return func(ctx context.Context) (measure.Sample, error) {
		var out bytes.Buffer
		s, err := j.run(ctx, &out, args...)
		if found := bytes.Count(out.Bytes(), []byte(want)); err == nil && found != times {
			err = fmt.Errorf("%s printed %q %d times, and not %d:\n%.2000s", args[0], want, found, times, &out)
		}
		return s, err
	}
}

// A lineCounter counts the lines that are written to it.
type lineCounter int64

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}
