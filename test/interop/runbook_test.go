//go:build interop

package interop_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

const runbookConf = `
agent.sources = tail
agent.channels = c
agent.sinks = next

agent.sources.tail.type = TAILDIR
agent.sources.tail.positionFile = {dir}/position.json
agent.sources.tail.filegroups = app
agent.sources.tail.filegroups.app = {dir}/logs/app.log
agent.sources.tail.maxBackoffSleep = 100
agent.sources.tail.channels = c

agent.channels.c.type = file
agent.channels.c.checkpointDir = {dir}/checkpoint
agent.channels.c.dataDirs = {dir}/data0,{dir}/data1
agent.channels.c.useDualCheckpoints = true
agent.channels.c.backupCheckpointDir = {dir}/backup
agent.channels.c.capacity = 200000
agent.channels.c.maxFileSize = 100000
agent.channels.c.minimumRequiredSpace = 1048576

agent.sinks.next.type = avro
agent.sinks.next.hostname = 127.0.0.1
agent.sinks.next.port = {port}
agent.sinks.next.channel = c
`

// A liveHost has a program that writes numbered lines until it is stopped.
type liveHost struct {
	t         *testing.T
	dir, conf string
	hop       *nextHop
	millrace  agentproc.Binary
	release   *flume.Release

	written     atomic.Int64
	stopWriting func()
}

func newLiveHost(t *testing.T) *liveHost {
	t.Helper()
	release, err := flume.Install(t.Context(), flume.Latest)
	require.NoError(t, err)
	dir := t.TempDir()
	h := &liveHost{t: t, dir: dir, conf: filepath.Join(dir, "flume.conf"), hop: newNextHop(t), millrace: buildMillrace(t), release: release}
	_, port, _ := strings.Cut(h.hop.Addr(), ":")
	text := strings.NewReplacer("{dir}", filepath.ToSlash(dir), "{port}", port).Replace(runbookConf)
	require.NoError(t, os.WriteFile(h.conf, []byte(text), 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "logs"), 0o700))
	log, err := os.Create(filepath.Join(dir, "logs", "app.log"))
	require.NoError(t, err)

	stop := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		defer log.Close()
		for ticks := time.Tick(2 * time.Millisecond); ; {
			select {
			case <-stop:
				return
			case <-ticks:
				_, err := fmt.Fprintln(log, "line", h.written.Load())
				assert.NoError(t, err)
				h.written.Add(1)
			}
		}
	})
	h.stopWriting = sync.OnceFunc(func() { close(stop); writing.Wait() })
	t.Cleanup(h.stopWriting)
	return h
}

// run runs a command of the runbook on the host's file, and returns its output.
func (h *liveHost) run(args ...string) string {
	args = append(args, "-n", agentproc.Name, "-f", h.conf, "--state-dir", filepath.Join(h.dir, "state"))
	out, err := exec.CommandContext(h.t.Context(), string(h.millrace), args...).CombinedOutput()
	require.NoError(h.t, err, "millrace %s\n%s", args, out)
	h.t.Logf("millrace %s\n%s", args[:len(args)-6], out)
	return string(out)
}

func (h *liveHost) started(agent anyAgent, err error) anyAgent {
	require.NoError(h.t, err)
	h.t.Cleanup(agent.Close)
	return agent
}

func (h *liveHost) startFlume() anyAgent { return h.started(h.release.Launch(h.conf)) }

func (h *liveHost) startMillrace() anyAgent {
	return h.started(h.millrace.Launch(h.conf, agentproc.Monitored()...))
}

// work has an agent deliver some lines, and then build up a backlog.
func (h *liveHost) work(agent anyAgent) {
	const some = 200
	before := len(h.hop.received())
	h.hop.allow(before + some)
	awaitAgent(h.t, agent, "a backlog", func() bool {
		delivered := len(h.hop.received()) - before
		return delivered >= some && channelCount(h.t, agent, "EventTakeSuccessCount") == delivered &&
			channelCount(h.t, agent, "EventPutSuccessCount") >= some && channelCount(h.t, agent, "ChannelSize") >= 3*some
	})
}

func (h *liveHost) stop(agent anyAgent) { require.NoError(h.t, agent.Stop(h.t.Context())) }

func (h *liveHost) switchToMillrace(java anyAgent) anyAgent {
	checked := h.run("check", "--connect")
	require.Contains(h.t, checked, "take it over")
	h.stop(java)
	require.Regexp(h.t, `\b[1-9][0-9,]{2,}\b.*Flume|Flume.*\b[1-9][0-9,]{2,}\b`, h.run("channel", "stat"))
	return h.startMillrace()
}

func (h *liveHost) switchToFlume(ours anyAgent) anyAgent {
	h.stop(ours)
	before := len(h.hop.received())
	h.hop.allow(1 << 30)
	require.Contains(h.t, h.run("agent", "--drain"), "every channel is empty")
	require.Greater(h.t, len(h.hop.received()), before, "there was a backlog to drain")
	h.hop.allow(0)
	return h.startFlume()
}

// TestRunbook follows docs/agent/runbook.md there and back, twice.
func TestRunbook(t *testing.T) {
	h := newLiveHost(t)
	agent := h.startFlume()
	for range 2 {
		h.work(agent)
		agent = h.switchToMillrace(agent)
		h.work(agent)
		agent = h.switchToFlume(agent)
	}
	h.hop.allow(1 << 30)
	h.stopWriting()
	last := fmt.Sprint("line ", h.written.Load()-1)
	awaitAgent(t, agent, "the last line", func() bool {
		got := h.hop.received()
		return string(got[len(got)-1].Body) == last
	})
	h.stop(agent)

	got := h.hop.received()
	for i, e := range got {
		require.Equal(t, fmt.Sprint("line ", i), string(e.Body), "each line comes once, and in order")
	}
	require.Len(t, got, int(h.written.Load()))
	t.Logf("%d lines", len(got))
}
