package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
)

var commandsSuite = suite{name: "commands", run: compareCommands, cells: []cell{standard(defaultBatchSize, 1)}}

// growth is how much larger than the usual the second size of each case is.
const growth = 10

// A commandCase is one command on one kind of input.
type commandCase struct {
	title string
	input commandInput
	java  bool
	// prepare readies the command for a job. Its trial gives the rate and the CPU for each item.
	prepare func(context.Context, commandJob) (trial, error)
}

// A commandInput is a number of items: events, unless it has no log.
type commandInput struct {
	title string
	usual int
	log   logKind
}

// A commandJob is a case at one size.
type commandJob struct {
	*lab
	log   logKind
	items int
	dir   string // its own scratch
}

var (
	accessLines = commandInput{"access log", 50_000, accessLog}
	fewerLines  = commandInput{"access log", 5_000, accessLog}
	tinyLines   = commandInput{"20-byte lines", 50_000, bodiesOf(20)}
	largeLines  = commandInput{"1 MB lines", 10, bodiesOf(1e6)}
	hugeLines   = commandInput{"15 MB lines", 1, bodiesOf(15e6)}
	manyHeaders = commandInput{"30 headers", 10_000, withHeaders(30)}
	manyParts   = commandInput{"components", 501, nil}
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
	{title: "`check`", input: manyParts, prepare: checking(false)},
	{title: "`check --connect`", input: manyParts, prepare: checking(true)},
	{title: "`channel stat`", input: accessLines, prepare: channelStat},
	{title: "`channel dump`", input: accessLines, prepare: channelDump},
	{title: "`agent --drain`", input: accessLines, prepare: draining},
	{title: "`replay`", input: fewerLines, prepare: replaying},
}

// compareCommands times each command from its launch to its end, at two sizes.
func compareCommands(ctx context.Context, l *lab, s suite) (output, error) {
	var lines [][]string
	for _, c := range commandCases {
		if c.java && !l.java {
			continue
		}
		title := fmt.Sprintf("%s, %s", c.title, c.input.title)
		line := []string{title, fmt.Sprint(c.input.usual)}
		var cpu []float64
		for _, items := range []int{c.input.usual, growth * c.input.usual} {
			m, err := l.timeCase(ctx, c, items)
			if err != nil {
				return output{}, fmt.Errorf("%s, %d: %w", title, items, err)
			}
			cpu = append(cpu, m.cpu*float64(items))
			line = append(line, formatTime(1e9*float64(items)/m.rate), formatTime(m.cpu*float64(items)), formatBytes(m.clientMemory))
		}
		line = append(line, formatRatio(cpu[1], cpu[0]))
		log.Printf("%s: %s", s.name, line)
		lines = append(lines, line)
	}
	header := []string{"Command and input", "Items", "Time", "CPU", "Peak memory", "Ten times the items: time", "CPU", "Peak memory", "CPU grew"}
	return output{markdown: fmt.Sprintf("%s\nRounds: %d, each with a new process; the figures are medians.", table(header, lines), l.rounds)}, nil
}

func (l *lab) timeCase(ctx context.Context, c commandCase, items int) (sample, error) {
	dir, err := os.MkdirTemp(l.dir, "command-")
	if err != nil {
		return sample{}, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the lab tries again when it closes
	medians, err := l.alternate(ctx, cell{}, []contender{{name: c.title, prepare: func(ctx context.Context, l *lab, _ cell) (trial, error) {
		return c.prepare(ctx, commandJob{lab: l, log: c.input.log, items: items, dir: dir})
	}}})
	return medians[c.title], err
}

// A command is one run of millrace.
type command struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer
	began  time.Time
	items  int
}

func (j commandJob) start(ctx context.Context, stdout io.Writer, args ...string) (*command, error) {
	c := &command{cmd: exec.CommandContext(ctx, string(j.millrace), args...), began: time.Now(), items: j.items}
	c.cmd.Stdout, c.cmd.Stderr = stdout, &c.stderr
	return c, c.cmd.Start()
}

// wait returns what the command cost, once it has ended.
func (c *command) wait(ctx context.Context) (sample, error) {
	var peak float64
	// A process that has ended has no memory. If this fails, so does Wait, or the peak is that of a minute.
	_ = agentproc.Poll(ctx, func() (bool, error) {
		memory := peakMemory(c.cmd.Process.Pid)
		peak = max(peak, memory)
		return memory == 0, nil
	})
	if err := c.cmd.Wait(); err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%s", c.cmd, err, &c.stderr)
	}
	return costOf(c.items, time.Since(c.began), c.cmd.ProcessState.UserTime()+c.cmd.ProcessState.SystemTime(), peak), nil
}

func (j commandJob) run(ctx context.Context, stdout io.Writer, args ...string) (sample, error) {
	c, err := j.start(ctx, stdout, args...)
	if err != nil {
		return sample{}, err
	}
	return c.wait(ctx)
}

// printing is a trial that fails unless the command prints want, the given number of times.
func (j commandJob) printing(want string, times int, args ...string) trial {
	return func(ctx context.Context) (sample, error) {
		var out bytes.Buffer
		s, err := j.run(ctx, &out, args...)
		if found := bytes.Count(out.Bytes(), []byte(want)); err == nil && found != times {
			err = fmt.Errorf("%s printed %q %d times, and not %d:\n%.2000s", args[0], want, found, times, &out)
		}
		return s, err
	}
}

func costOf(items int, elapsed, cpu time.Duration, memory float64) sample {
	n := float64(items)
	return sample{acknowledged: int64(items), rate: n / elapsed.Seconds(), cpu: float64(cpu) / n, clientMemory: memory}
}

// A lineCounter counts the lines that are written to it.
type lineCounter int64

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}
