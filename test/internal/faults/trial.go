// Package faults breaks a real agent in the ways that operators meet, and repairs it, so
// that each view of the agent's health is tested against the same faults. Start with [Each].
package faults

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
)

var limit = flag.Duration("faults.limit", 45*time.Second,
	"how long a view may take to show a fault or its fix; the promise is 10s, on a machine that is not overloaded")

// A Fault is one thing that can go wrong, and the problem that the agent must report for it.
// The agent may report others too, as when a sink that is down fills its channel.
type Fault struct {
	Name string
	// Role, Component and Kind are those of the agent.Problem.
	Role, Component, Kind string
	// Cause is a part of the problem's summary.
	Cause string

	// prepare starts any servers, and sets the trial's keys, Inject and Fix.
	prepare func(*Trial)
}

// A Trial is a running agent, and one fault for it.
type Trial struct {
	Fault
	Agent *agentproc.Agent
	// Conf and StateDir are the agent's -f and --state-dir, and Addr is its monitoring address.
	Conf, StateDir, Addr string
	// Inject causes the fault, and Fix repairs it. Neither waits for the agent to notice.
	Inject, Fix func()

	t    *testing.T
	dir  string
	keys string // a later key wins
}

// Each runs test for each of the faults, with an agent of its own that is healthy so far.
// All run at once, whatever -parallel says, since they mostly wait.
func Each(t *testing.T, millrace agentproc.Binary, faults []Fault, test func(*testing.T, *Trial)) {
	t.Helper()
	var all sync.WaitGroup
	for _, fault := range faults {
		all.Go(func() { t.Run(fault.Name, func(t *testing.T) { test(t, fault.Start(t, millrace)) }) })
	}
	all.Wait()
}

// Start returns once the agent is healthy. It ends with the test. args are added to the
// agent's own.
func (f Fault) Start(t *testing.T, millrace agentproc.Binary, args ...string) *Trial {
	t.Helper()
	tr := &Trial{Fault: f, t: t, dir: t.TempDir(), keys: oneFlow}
	tr.Conf, tr.StateDir = tr.path("flume.conf"), tr.path("state")
	tr.mkdir("logs")
	tr.log(0)
	f.prepare(tr)
	tr.save("")

	var err error
	tr.Agent, err = millrace.Launch(tr.Conf, append(agentproc.Monitored(), args...)...)
	require.NoError(t, err)
	t.Cleanup(tr.Agent.Close)
	tr.Addr, err = tr.Agent.MonitorAddr(t.Context())
	require.NoError(t, err)
	require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
		body, _ := tr.Agent.Fetch(t.Context(), "/healthz") // a failure is not "ok" either
		return string(body) == "ok\n", nil
	}), "the agent is not healthy before the fault:\n%s", tr.Agent.Log())
	return tr
}

// Await calls look until that reports true, and fails the test with what it last saw if that
// takes longer than the flag -faults.limit.
func (tr *Trial) Await(what string, look func() (seen string, ok bool)) {
	tr.t.Helper()
	ctx, cancel := context.WithTimeout(tr.t.Context(), *limit)
	defer cancel()
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for began := time.Now(); ; {
		seen, ok := look()
		if ok {
			tr.t.Logf("%s after %s:\n%s", what, time.Since(began).Round(100*time.Millisecond), seen)
			return
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			tr.t.Fatalf("not %s after %s:\n%s\nThe agent's log:\n%s", what, *limit, seen, tr.Agent.Log())
		}
	}
}

// Each trial begins with oneFlow. $DIR stands for its directory.
const (
	withoutSource = `
sources = r1
channels = c1
sinks = k1
sources.r1.channels = c1
channels.c1.type = memory
sinks.k1.type = null
sinks.k1.channel = c1
`
	oneFlow = withoutSource + `
sources.r1.type = TAILDIR
sources.r1.positionFile = $DIR/positions.json
sources.r1.filegroups = app
sources.r1.filegroups.app = $DIR/logs/.*[.]log
`
)

// set adds to the keys that the agent starts with.
func (tr *Trial) set(format string, args ...any) { tr.keys += fmt.Sprintf(format, args...) + "\n" }

// save writes the agent's file: its first keys, and then edit.
func (tr *Trial) save(edit string) {
	var file strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(tr.keys+edit, "$DIR", filepath.ToSlash(tr.dir))) {
		if line = strings.TrimSpace(line); line != "" {
			file.WriteString(agentproc.Name + "." + line + "\n")
		}
	}
	require.NoError(tr.t, os.WriteFile(tr.Conf+".new", []byte(file.String()), 0o600))
	require.NoError(tr.t, os.Rename(tr.Conf+".new", tr.Conf))
}

// reload replaces the previous edit, and has the agent read its file at once.
func (tr *Trial) reload(edit string) {
	tr.save(edit)
	require.NoError(tr.t, tr.Agent.Signal(syscall.SIGHUP))
}

func (tr *Trial) path(name string) string { return filepath.Join(tr.dir, name) }

func (tr *Trial) mkdir(name string) { require.NoError(tr.t, os.Mkdir(tr.path(name), 0o700)) }

func (tr *Trial) rename(from, to string) {
	require.NoError(tr.t, os.Rename(tr.path(from), tr.path(to)))
}

func (tr *Trial) remove(name string) { require.NoError(tr.t, os.Remove(tr.path(name))) }

// log appends n lines to the file that the source follows.
func (tr *Trial) log(n int) { tr.appendLines("logs/app.log", n) }

func (tr *Trial) appendLines(name string, n int) {
	file, err := os.OpenFile(tr.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(tr.t, err)
	_, err = file.WriteString(strings.Repeat("a line of the log\n", n))
	require.NoError(tr.t, err)
	require.NoError(tr.t, file.Close())
}

// awaitCount waits until a value in the agent's JSON metrics is at least n.
func (tr *Trial) awaitCount(component, name string, n int64) {
	require.NoError(tr.t, agentproc.Poll(tr.t.Context(), func() (bool, error) {
		metrics, err := tr.Agent.Metrics(tr.t.Context())
		count, _ := metrics.Count(component, name) // the value may not exist yet
		return count >= n, err
	}), "%s of %s\n%s", name, component, tr.Agent.Log())
}
