package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

// A lab holds what the suites share.
type lab struct {
	options
	dir        string // scratch
	millrace   agentproc.Binary
	self       string // this binary, which is also the floor
	machine    string // a sentence on hardware and versions
	stores     flume.Keystores
	release    *flume.Release
	javaAgents map[route]javaAgent
	drivers    map[flume.Link]*flume.Driver
	collectors []*collector // of the cell that is being measured
}

func openLab(ctx context.Context, opts options) (_ *lab, err error) {
	l := &lab{options: opts, javaAgents: map[route]javaAgent{}, drivers: map[flume.Link]*flume.Driver{}}
	if l.dir, err = os.MkdirTemp("", "millrace-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	if l.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if l.millrace, err = agentproc.Build(ctx, l.dir); err != nil {
		return nil, err
	}
	if l.stores, err = flume.NewKeystores(l.dir); err != nil {
		return nil, err
	}

	facts := []string{
		fmt.Sprintf("%d cores %s", runtime.NumCPU(), procField("cpuinfo", "model name")),
		runtime.GOOS + "/" + runtime.GOARCH, runtime.Version(),
	}
	if l.java {
		if l.release, err = flume.Install(ctx, flume.Latest); err != nil {
			return nil, err
		}
		out, err := exec.CommandContext(ctx, "java", "--version").Output()
		if err != nil {
			return nil, fmt.Errorf("java --version: %w", err)
		}
		version, _, _ := strings.Cut(string(out), "\n")
		facts = append(facts, "Flume "+flume.Latest+" on "+version)
	}
	l.machine = "Machine: " + strings.Join(facts, ", ") + "."
	return l, nil
}

func (l *lab) close() {
	for _, driver := range l.drivers {
		driver.Close()
	}
	for _, agent := range l.javaAgents {
		agent.Close()
	}
	_ = os.RemoveAll(l.dir) // only scratch files
}

// procField returns a value from a file of Linux's /proc, or "" where there is none.
func procField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	if match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*)`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// peakMemory returns the most bytes that a running process has had resident, or 0 if unknown.
// The figure from wait4 would not do: it starts at the size of the parent.
func peakMemory(pid int) float64 { return memoryField(pid, "VmHWM") }

func residentMemory(pid int) float64 { return memoryField(pid, "VmRSS") }

func memoryField(pid int, name string) float64 {
	kB, _ := strconv.ParseFloat(strings.TrimSuffix(procField(fmt.Sprint(pid, "/status"), name), " kB"), 64)
	return kB * 1024
}
