// Package harness starts the agents, clients and servers that the suites measure,
// runs contenders in turns, and cleans up after them.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

// Options are the settings that the command line gives to every suite.
type Options struct {
	Transports, Shapes             []string
	Duration, WarmUp, HungDuration time.Duration
	Rounds, FileCapacity           int
	Java                           bool
	JavaHeap                       string
	Millrace, Baseline             string // paths of millrace binaries
}

// A Suite measures one section of the results.
type Suite struct {
	Name string
	Run  func(context.Context, *Harness) (report.Section, error)
}

// ErrSkipped is wrapped by the error of a suite that the options leave nothing to measure.
var ErrSkipped = errors.New("skipped")

// A Harness owns the processes and directories that are started through it, until it is closed.
// It is not safe for concurrent use: give each goroutine a [Harness.Scope].
type Harness struct {
	Options
	Machine   string // a sentence about the hardware and versions
	Keystores flume.Keystores
	Flume     *flume.Release // nil without Java

	root       *Harness // owns the warmed-up JVMs, which all suites share
	warmAgents map[workload.Route]*Agent
	drivers    map[flume.Link]*flume.Driver
	cleanups   []func()
}

// Open builds millrace unless the options name a binary, and installs Flume if they ask for Java.
func Open(ctx context.Context, opts Options) (*Harness, error) {
	h := &Harness{Options: opts, warmAgents: map[workload.Route]*Agent{}, drivers: map[flume.Link]*flume.Driver{}}
	h.root = h
	if err := h.install(ctx); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (h *Harness) install(ctx context.Context) error {
	dir, err := h.TempDir()
	if err != nil {
		return err
	}
	if h.Keystores, err = flume.NewKeystores(dir); err != nil {
		return err
	}
	if h.Millrace == "" {
		built, err := agentproc.Build(ctx, dir)
		if err != nil {
			return err
		}
		h.Millrace = string(built)
	}
	h.Machine = fmt.Sprintf("Machine: %d cores %s, %s/%s, %s",
		runtime.NumCPU(), measure.ProcField("cpuinfo", "model name"), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if !h.Java {
		return nil
	}
	if h.Flume, err = flume.Install(ctx, flume.Latest); err != nil {
		return err
	}
	out, err := exec.CommandContext(ctx, "java", "--version").Output()
	if err != nil {
		return fmt.Errorf("java --version: %w", err)
	}
	version, _, _ := strings.Cut(string(out), "\n")
	h.Machine += ", Flume " + flume.Latest + " on " + version
	return nil
}

// Scope returns a copy of h that owns nothing yet. The caller must close it.
func (h *Harness) Scope() *Harness {
	scope := *h
	scope.cleanups = nil
	return &scope
}

// Cleanup registers a function for [Harness.Close] to call.
func (h *Harness) Cleanup(f func()) { h.cleanups = append(h.cleanups, f) }

// Close calls the cleanup functions, last registered first.
func (h *Harness) Close() {
	for _, f := range slices.Backward(h.cleanups) {
		f()
	}
	h.cleanups = nil
}

// TempDir creates a directory that [Harness.Close] removes.
func (h *Harness) TempDir() (string, error) {
	dir, err := os.MkdirTemp("", "millrace-bench-")
	h.Cleanup(func() { _ = os.RemoveAll(dir) }) // only temporary files
	return dir, err
}
