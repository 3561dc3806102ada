//go:build interop

package interop_test

import (
	"archive/zip"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

var fixtureDir = flag.String("flume-fixtures", "", "a folder in which to save what Flume's file channel wrote")

// A nextHop takes as many events as it has been allowed, and refuses the rest.
type nextHop struct {
	*testserver.Server
	mu      sync.Mutex
	allowed int
	events  []event.Event
}

func newNextHop(t *testing.T) *nextHop {
	t.Helper()
	h := &nextHop{}
	h.Server = testserver.New(t, testserver.WithHandler(rpcserver.HandlerFunc(h.handle)),
		testserver.WithLogger(slog.New(slog.DiscardHandler)))
	return h
}

// handle answers probes, and lets the last batch overshoot.
func (h *nextHop) handle(_ context.Context, events []event.Event) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(events) > 0 && len(h.events) >= h.allowed {
		return fmt.Errorf("only %d events are allowed", h.allowed)
	}
	for _, e := range events {
		h.events = append(h.events, e.Clone())
	}
	return nil
}

func (h *nextHop) allow(total int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.allowed = total
}

func (h *nextHop) received() []event.Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.events)
}

// awaitAgent waits for a condition in another process.
func awaitAgent(t *testing.T, agent anyAgent, what string, holds func() bool) {
	t.Helper()
	if err := agentproc.Poll(t.Context(), func() (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("waiting for %s: %v\n%s", what, err, agent.Log())
	}
}

// channelCount returns a counter of the channel c, or -1 before that has started.
func channelCount(t *testing.T, agent anyAgent, name string) int {
	t.Helper()
	metrics, err := agent.Metrics(t.Context())
	require.NoError(t, err)
	n, err := metrics.Count("CHANNEL.c", name)
	if err != nil || metrics["CHANNEL.c"]["StartTime"] == "0" {
		return -1
	}
	return int(n)
}

// A station is the folders of a file channel, and a file that runs it between an
// Avro source and a next hop.
type station struct {
	root    string
	folders flumechannel.Dirs
	conf    *flume.Conf
	hop     *nextHop
}

func newStation(t *testing.T) *station {
	t.Helper()
	root := t.TempDir()
	s := &station{root: root, hop: newNextHop(t), folders: flumechannel.Dirs{
		Data:       []string{filepath.Join(root, "data0"), filepath.Join(root, "data1")},
		Checkpoint: filepath.Join(root, "checkpoint"), Backup: filepath.Join(root, "backup"),
	}}
	host, port, _ := strings.Cut(s.hop.Addr(), ":")
	var err error
	s.conf, err = flume.WriteConf(t.TempDir(), map[string]flume.Flow{"c": {
		Source: map[string]string{"type": "avro"},
		Channel: map[string]string{
			"type": "file", "dataDirs": strings.Join(s.folders.Data, ","), "checkpointDir": s.folders.Checkpoint,
			"useDualCheckpoints": "true", "backupCheckpointDir": s.folders.Backup, "compressBackupCheckpoint": "true",
			"capacity": "5000", "maxFileSize": "8000", "checkpointInterval": "1000", "minimumRequiredSpace": "1048576",
		},
		Sink: map[string]string{"type": "avro", "hostname": host, "port": port, "batch-size": "25"},
	}})
	require.NoError(t, err)
	return s
}

func (s *station) startFlume(t *testing.T, release *flume.Release) *flume.Agent {
	t.Helper()
	agent, err := release.StartAgent(t.Context(), s.conf)
	require.NoError(t, err)
	t.Cleanup(agent.Close)
	return agent
}

func (s *station) startMillrace(t *testing.T, millrace agentproc.Binary) *agentproc.Agent {
	t.Helper()
	agent, err := millrace.Launch(s.conf.Path, agentproc.Monitored()...)
	require.NoError(t, err)
	t.Cleanup(agent.Close)
	return agent
}

func (s *station) send(t *testing.T, events []event.Event) {
	t.Helper()
	client := newClient(t, rpcclient.Properties{"hosts": "h", "hosts.h": s.conf.Addr("c"), "batch-size": "40"})
	require.NoError(t, client.AppendBatch(t.Context(), events))
}

// deliverAll returns what an agent has in its channel. A last event shows the end.
func (s *station) deliverAll(t *testing.T, agent anyAgent) []event.Event {
	t.Helper()
	before := len(s.hop.received())
	s.hop.allow(1 << 30)
	s.send(t, []event.Event{event.NewText(lastLine, nil)})
	awaitAgent(t, agent, "the last event", func() bool {
		got := s.hop.received()
		return len(got) > before && string(got[len(got)-1].Body) == lastLine && channelCount(t, agent, "ChannelSize") == 0
	})
	got := s.hop.received()
	return got[before : len(got)-1]
}

// fill has Flume deliver some events, build up a backlog, and delete old logs. The
// last takes closely follow their puts, so that a log may go with the one while
// another stays with the other.
func (s *station) fill(t *testing.T, agent *flume.Agent) (backlog []event.Event) {
	t.Helper()
	const delivered = 700
	events, sent := numbered(1500), 0
	sendUpTo := func(end int) { s.send(t, events[sent:end]); sent = end }
	s.hop.allow(delivered)
	for _, end := range []int{delivered - 20, delivered - 10, delivered} {
		sendUpTo(end)
		awaitAgent(t, agent, "the takes", func() bool { return channelCount(t, agent, "EventTakeSuccessCount") == end })
	}
	sendUpTo(1200)
	// Flume makes a checkpoint only after a change, and deletes a log at the second that does not need it.
	for range 3 {
		saved := func() string {
			meta, _ := os.ReadFile(filepath.Join(s.folders.Checkpoint, "checkpoint.meta"))
			return string(meta)
		}
		before := saved()
		sendUpTo(sent + 1)
		awaitAgent(t, agent, "a checkpoint", func() bool { now := saved(); return now != before && now != "" })
	}
	require.NoFileExists(t, filepath.Join(s.folders.Data[0], "log-1"))
	sendUpTo(len(events))
	return events[delivered:]
}

func TestTakingOverFlumesFileChannel(t *testing.T) {
	millrace := buildMillrace(t)
	for _, version := range []string{flume.Latest, "1.9.0"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			release, err := flume.Install(t.Context(), version)
			require.NoError(t, err)
			for _, end := range []string{"stopped", "killed"} {
				t.Run(end, func(t *testing.T) { takeOver(t, release, millrace, end) })
			}
		})
	}
}

func takeOver(t *testing.T, release *flume.Release, millrace agentproc.Binary, end string) {
	t.Helper()
	s, twin := newStation(t), newStation(t)
	java := s.startFlume(t, release)
	backlog := s.fill(t, java)

	_, err := s.startMillrace(t, millrace).Addr(t.Context(), "c")
	require.ErrorContains(t, err, "in_use.lock", "Millrace must not start beside Flume")

	if end == "stopped" {
		require.NoError(t, java.Stop(t.Context()))
	}
	java.Close()
	if runtime.GOOS != "linux" {
		locks, _ := filepath.Glob(filepath.Join(s.root, "*", "in_use.lock"))
		for _, lock := range locks {
			require.NoError(t, os.Remove(lock))
		}
	}
	require.NoError(t, os.CopyFS(twin.root, os.DirFS(s.root)))
	if *fixtureDir != "" {
		saveFixture(t, s.root, release.Version+"-"+end+".zip")
	}

	ours := s.startMillrace(t, millrace)
	_, err = ours.Addr(t.Context(), "c")
	require.NoError(t, err)
	got := s.deliverAll(t, ours)
	requireEvents(t, backlog, got)
	require.NoError(t, ours.Stop(t.Context()))

	java = twin.startFlume(t, release)
	// Flume shuffles what its sink held at the checkpoint, and after a kill may repeat it.
	flumes := twin.deliverAll(t, java)
	java.Close()
	require.Equal(t, bodySet(flumes), bodySet(got))
	const held = 25
	requireEvents(t, flumes[len(flumes)-len(got)+held:], got[held:])

	if end == "killed" {
		require.Empty(t, s.deliverAll(t, s.startFlume(t, release)), "Flume starts clean")
	}
}

func bodySet(events []event.Event) map[string]bool {
	set := map[string]bool{}
	for _, e := range events {
		set[string(e.Body)] = true
	}
	return set
}

func saveFixture(t *testing.T, root, name string) {
	t.Helper()
	file, err := os.Create(filepath.Join(*fixtureDir, name))
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(root)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}

func TestFlumeCannotOpenAChannelThatMillraceHas(t *testing.T) {
	release, err := flume.Install(t.Context(), flume.Latest)
	require.NoError(t, err)
	s := newStation(t)
	_, err = s.startMillrace(t, buildMillrace(t)).Addr(t.Context(), "c")
	require.NoError(t, err)
	for range 2 { // the first deletes the lock file as it exits
		java, err := release.Launch(s.conf.Path)
		require.NoError(t, err)
		t.Cleanup(java.Close)
		awaitAgent(t, java, "Flume to be refused", func() bool { return strings.Contains(java.Log(), "already locked") })
		require.NoError(t, java.Stop(t.Context()))
	}
	present, err := flumechannel.HasLogs(s.folders.Data...)
	require.NoError(t, err)
	require.False(t, present)
}
