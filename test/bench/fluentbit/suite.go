// Package fluentbit has the suite that gives Millrace and Fluent Bit the same file and
// the same job. To add a job, add it to the list in jobs.go. The environment variable
// FLUENT_BIT_JOB keeps only the jobs whose titles contain it.
package fluentbit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
)

// Suite is the package's suite.
var Suite = harness.Suite{Name: "fluentbit", Run: run}

const (
	ours, theirs = "Millrace", "Fluent Bit"

	// A timed input is sampleLines different lines, over and over.
	sampleLines      = 10_000
	repeatsPerSecond = 200 // of --duration
)

func run(ctx context.Context, h *harness.Harness) (report.Section, error) {
	if err := isolateFromAWS(); err != nil {
		return report.Section{}, err
	}
	contenders, starters := []harness.Contender{{Name: ours}}, map[string]starter{ours: startMillrace}
	peer := "Fluent Bit was not measured, because the environment variable `FLUENT_BIT` names no binary."
	if binary := os.Getenv("FLUENT_BIT"); binary == "" {
		log.Print("  FLUENT_BIT is not set, so only Millrace is measured")
	} else {
		out, err := exec.CommandContext(ctx, binary, "--version").Output()
		if err != nil {
			return report.Section{}, fmt.Errorf("FLUENT_BIT: %w", err)
		}
		version, _, _ := strings.Cut(string(out), "\n")
		peer = version + " has 1 MB buffers, a threaded input and `flush 0.2` except in the first two rows, and does not sync its output file."
		contenders, starters[theirs] = append(contenders, harness.Contender{Name: theirs}), fluentBitStarter(binary)
	}

	repeats := max(int(repeatsPerSecond*h.Duration.Seconds()), 1)
	table := report.Table{{
		"Job", "Fluent Bit, lines a second", ours, "Millrace ÷ Fluent Bit", "Fluent Bit, CPU a line", ours, "Fluent Bit, peak memory", ours,
	}}
	for _, j := range jobs {
		if !strings.Contains(j.title, os.Getenv("FLUENT_BIT_JOB")) {
			continue
		}
		log.Print("  ", j.title)
		medians, err := compare(ctx, h, j, repeats, contenders, starters)
		if err != nil {
			return report.Section{}, fmt.Errorf("%s: %w", j.title, err)
		}
		a, b := medians[theirs], medians[ours]
		table.Add(j.title, report.Count(a.Rate), report.Count(b.Rate), report.Ratio(b.Rate, a.Rate),
			report.Time(a.CPU), report.Time(b.CPU), report.Bytes(a.Memory), report.Bytes(b.Memory))
	}
	return report.Sectionf(table.String(),
		"Rounds: %d, each a followed file of %s lines that has just been read, timed from launch to the last line; the figures are medians. Both agents save their "+
			"positions. Each one's output is first compared, field by field, with what is expected for %s lines, and each round must give "+
			"exactly the right amount. Millrace has its default settings unless the row says otherwise, and syncs its output file. %s",
		h.Rounds, report.Count(float64(repeats*sampleLines)), report.Count(sampleLines), peer), nil
}

func compare(ctx context.Context, h *harness.Harness, j job, repeats int, contenders []harness.Contender, starters map[string]starter) (map[string]measure.Sample, error) {
	h = h.Scope()
	defer h.Close()
	var sample []byte
	var want [][]byte
	for _, e := range j.log.Events(sampleLines) {
		if j.container {
			sample = append(time.Now().UTC().AppendFormat(sample, time.RFC3339Nano), " stdout F "...)
		}
		sample = append(append(sample, e.Body...), '\n')
		if j.keeps(e.Body) {
			want = append(want, e.Body)
		}
	}
	short, shortErr := writeInput(h, sample, 1)
	long, longErr := writeInput(h, sample, repeats)
	if err := errors.Join(shortErr, longErr); err != nil {
		return nil, err
	}
	return h.Alternate(ctx, contenders, func(ctx context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
		r := runner{h, j, starters[who.Name]}
		if j.remote != nil {
			trial, err := r.postTrial(ctx, sample, short, long, int64(repeats*sampleLines))
			return afterReading(long, trial), err
		}
		size, err := r.check(ctx, short, want)
		amount := len(want)
		if j.toFile {
			amount = size
		}
		return afterReading(long, func(ctx context.Context) (measure.Sample, error) {
			return r.time(ctx, long, int64(repeats*sampleLines), int64(repeats*amount))
		}), err
	})
}

// afterReading puts input in the page cache before each trial, as a log that was just
// written is. Some virtual machines evict a file within seconds.
func afterReading(input string, trial measure.Trial) measure.Trial {
	return func(ctx context.Context) (measure.Sample, error) {
		file, err := os.Open(input)
		if err != nil {
			return measure.Sample{}, err
		}
		defer file.Close()
		if _, err := io.Copy(io.Discard, file); err != nil {
			return measure.Sample{}, err
		}
		return trial(ctx)
	}
}

// writeInput syncs, so that the disk is idle when the timing starts.
func writeInput(h *harness.Harness, sample []byte, repeats int) (path string, err error) {
	dir, err := h.TempDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "namespace_pod_uid", "container") // as the kubelet names them
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.Create(filepath.Join(dir, "0.log"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	for range repeats {
		if _, err := file.Write(sample); err != nil {
			return "", err
		}
	}
	return file.Name(), file.Sync()
}

// A runner runs one agent on one job.
type runner struct {
	h     *harness.Harness
	job   job
	start starter
}

// check compares the agent's output with the input lines in want, and returns its size.
func (r runner) check(ctx context.Context, input string, want [][]byte) (size int, err error) {
	h := r.h.Scope()
	defer h.Close()
	output, err := h.TempDir()
	if err != nil {
		return 0, err
	}
	p, err := r.start(ctx, h, r.job, input, output)
	if err != nil {
		return 0, err
	}
	var text []byte
	lines := inOutput(output, func(path string) (_ int64, err error) {
		text, err = os.ReadFile(path)
		return int64(bytes.Count(text, []byte("\n"))), err
	})
	if err := lines.AwaitExactly(ctx, int64(len(want))); err != nil {
		return 0, p.withLog(err)
	}
	for i, line := range slices.Collect(bytes.Lines(text)) {
		if i >= len(want) || !r.job.matches(want[i], bytes.TrimSuffix(line, []byte("\n"))) {
			return 0, fmt.Errorf("line %d of the output is wrong: %s", i+1, line)
		}
	}
	return len(text), nil
}

// time runs the agent until it has written amount bytes, or discarded as many events.
func (r runner) time(ctx context.Context, input string, lines, amount int64) (measure.Sample, error) {
	h := r.h.Scope()
	defer h.Close()
	var output string
	if r.job.toFile {
		var err error
		if output, err = h.TempDir(); err != nil {
			return measure.Sample{}, err
		}
	}
	began := time.Now()
	p, err := r.start(ctx, h, r.job, input, output)
	if err != nil {
		return measure.Sample{}, err
	}
	progress := p.discarded
	if r.job.toFile {
		progress = inOutput(output, fileSize)
	}
	return p.await(ctx, progress, amount, lines, began)
}

// await measures the agent once progress has reached amount, which stands for so many lines.
func (p process) await(ctx context.Context, progress measure.Counter, amount, lines int64, began time.Time) (measure.Sample, error) {
	if err := progress.AwaitExactly(ctx, amount); err != nil {
		return measure.Sample{}, p.withLog(err)
	}
	s := measure.NewSample(lines, time.Since(began), measure.CPUTime(p.pid))
	s.Memory = measure.PeakMemory(p.pid)
	return s, nil
}

// inOutput counts something about the one file in dir, and gives 0 until there is one.
func inOutput(dir string, count func(path string) (int64, error)) measure.Counter {
	return measure.Counter{Pause: pollInterval, Read: func() (int64, error) {
		files, err := os.ReadDir(dir)
		if len(files) == 0 {
			return 0, err
		}
		return count(filepath.Join(dir, files[0].Name()))
	}}
}

func fileSize(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
