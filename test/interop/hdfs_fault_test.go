//go:build interop

package interop_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/hadoop"
	"example.com/millrace/agent/test/internal/kdc"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// A faultSite is a cluster, and the program whose agents write to it.
type faultSite struct {
	*hadoop.Cluster
	millrace agentproc.Binary
	args     []string
}

func startFaultSite(t *testing.T, opts hadoop.Options) *faultSite {
	t.Helper()
	cluster, err := hadoop.Start(t.Context(), t.TempDir(), opts)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return &faultSite{Cluster: cluster, millrace: buildMillrace(t), args: []string{"-c", cluster.ConfDir}}
}

// A faultRun is an agent that takes numbered events through a file channel into
// three buckets, below a path with no scheme.
type faultRun struct {
	t         *testing.T
	site      *faultSite
	conf, dir string
	agent     *agentproc.Agent
	client    rpcclient.RpcClient
	sent      int
}

func (s *faultSite) configure(t *testing.T, sinkKeys ...string) *faultRun {
	t.Helper()
	dir := t.TempDir()
	l := &faultRun{t: t, site: s, conf: filepath.Join(dir, "agent.conf"), dir: "/" + t.Name()}
	lines := []string{
		"sources = in", "channels = disk", "sinks = out",
		"sources.in.type = avro", "sources.in.bind = 127.0.0.1", "sources.in.port = 0", "sources.in.channels = disk",
		"channels.disk.type = file", "channels.disk.dataDirs = " + dir + "/data", "channels.disk.checkpointDir = " + dir + "/checkpoint",
		"sinks.out.type = hdfs", "sinks.out.channel = disk",
	}
	usual := []string{"path = " + l.dir + "/%{bucket}", "fileType = CompressedStream", "codeC = gzip", "rollInterval = 0", "rollSize = 0", "rollCount = 0"}
	for _, key := range append(usual, sinkKeys...) {
		lines = append(lines, "sinks.out.hdfs."+key)
	}
	const prefix = agentproc.Name + "."
	require.NoError(t, os.WriteFile(l.conf, []byte(prefix+strings.Join(lines, "\n"+prefix)), 0o600))
	return l
}

func (s *faultSite) startAgent(t *testing.T, sinkKeys ...string) *faultRun {
	t.Helper()
	l := s.configure(t, sinkKeys...)
	l.start()
	return l
}

func (l *faultRun) start() {
	agent, err := l.site.millrace.Launch(l.conf, append(agentproc.Monitored(), l.site.args...)...)
	require.NoError(l.t, err)
	l.t.Cleanup(func() {
		if agent.Close(); l.t.Failed() {
			l.t.Log(agent.Log())
		}
	})
	addr, err := agent.Addr(l.t.Context(), "in")
	require.NoError(l.t, err)
	l.agent, l.client = agent, newClient(l.t, rpcclient.Properties{"hosts": "h", "hosts.h": addr})
}

// send pads each event with noise, so that a transaction fills many packets.
func (l *faultRun) send(n int) {
	noise := rand.New(rand.NewPCG(1, uint64(l.sent)))
	events := make([]event.Event, n)
	for i := range events {
		body := strconv.AppendInt(nil, int64(l.sent+i), 10)
		for range 60 {
			body = strconv.AppendUint(append(body, ' '), noise.Uint64(), 36)
		}
		events[i] = event.New(append(body, '$'), map[string]string{"bucket": strconv.Itoa(i % 3)})
	}
	require.NoError(l.t, l.client.AppendBatch(l.t.Context(), events))
	l.sent += n
}

func (l *faultRun) await(check func() (bool, error)) {
	l.t.Helper()
	require.NoError(l.t, agentproc.Poll(l.t.Context(), check))
}

func (l *faultRun) awaitLog(text string) {
	l.t.Helper()
	l.await(func() (bool, error) { return strings.Contains(l.agent.Log(), text), nil })
}

func (l *faultRun) count(component, name string) int64 {
	metrics, err := l.agent.Metrics(l.t.Context())
	require.NoError(l.t, err)
	n, err := metrics.Count(component, name)
	require.NoError(l.t, err)
	return n
}

// deliver sends events, and waits until the sink has committed all so far.
func (l *faultRun) deliver(n int) {
	l.t.Helper()
	l.send(n)
	l.awaitDrained()
}

func (l *faultRun) awaitDrained() {
	l.t.Helper()
	l.await(func() (bool, error) {
		return l.count("CHANNEL.disk", "ChannelSize") == 0, nil
	})
}

func (l *faultRun) files() (finished, inUse []hadoop.File) {
	files, err := l.site.List(l.t.Context(), l.dir)
	require.NoError(l.t, err)
	for _, file := range files {
		if strings.HasSuffix(file.Path, ".tmp") || file.Open {
			inUse = append(inUse, file)
		} else {
			finished = append(finished, file)
		}
	}
	return finished, inUse
}

// verify waits until no file is in use, has Hadoop read them all, and returns how
// many events are there more than once.
func (l *faultRun) verify() (duplicates int) {
	l.t.Helper()
	var files, inUse []hadoop.File
	err := agentproc.Poll(l.t.Context(), func() (bool, error) {
		files, inUse = l.files()
		return len(inUse) == 0, nil
	})
	require.NoError(l.t, err, "still in use: %+v\nHadoop's log:\n%s", inUse, l.site.Log())
	seen := map[int]bool{}
	for _, file := range files {
		text, err := l.site.ReadDecompressed(l.t.Context(), file.Path)
		require.NoError(l.t, err, file.Path)
		require.NotEmpty(l.t, text, file.Path)
		for line := range strings.Lines(string(text)) {
			require.True(l.t, strings.HasSuffix(line, "$\n"), "a torn line in %s", file.Path)
			first, _, _ := strings.Cut(line, " ")
			number, err := strconv.Atoi(first)
			require.NoError(l.t, err)
			if seen[number] {
				duplicates++
			}
			seen[number] = true
		}
	}
	require.Equal(l.t, l.sent, len(seen), "events in finished files") //nolint:testifylint // Len would print them all
	return duplicates
}

func (l *faultRun) stop() {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), 10*time.Second)
	defer cancel()
	require.NoError(l.t, l.agent.Stop(ctx))
}

func (l *faultRun) probe() (string, error) {
	args := append([]string{"check", "--connect", "-n", agentproc.Name, "-f", l.conf}, l.site.args...)
	command := exec.CommandContext(l.t.Context(), string(l.site.millrace), args...)
	command.Env = append(os.Environ(), "STATE_DIRECTORY="+l.t.TempDir())
	out, err := command.CombinedOutput()
	return string(out), err
}

// quickRecovery has small blocks, so that files span several.
var quickRecovery = map[string]string{"dfs.heartbeat.interval": "1", "dfs.blocksize": "1m"}

func TestHDFSFaults(t *testing.T) {
	s := startFaultSite(t, hadoop.Options{Settings: quickRecovery})
	t.Run("StopClosesAndRenamesThreeBuckets", s.stopFinishesFiles)
	t.Run("KillLeavesNothingTornOrLost", s.killLosesNothing)
	t.Run("PartialWriteIsTruncated", s.partialWriteIsTruncated)
	t.Run("TwoAgentsShareADirectory", s.twoAgentsShareADirectory)
	t.Run("OnlyExpiredListsAreAdopted", s.onlyExpiredListsAreAdopted)
	t.Run("DataNodeRestart", s.dataNodeRestart)
	t.Run("NameNodeRestart", s.nameNodeRestart)
}

func (s *faultSite) stopFinishesFiles(t *testing.T) {
	l := s.startAgent(t)
	l.deliver(30)
	_, inUse := l.files()
	require.Len(t, inUse, 3)
	l.stop()
	finished, inUse := l.files()
	assert.Len(t, finished, 3)
	assert.Empty(t, inUse)
	assert.Zero(t, l.verify())
}

// The cluster is paused at each kill, so that DataNodes still have packets to write when
// they find the connection broken.
func (s *faultSite) killLosesNothing(t *testing.T) {
	l := s.startAgent(t, "rollCount = 3000", "idleTimeout = 1")
	for kill := range 20 {
		l.deliver(30)
		l.send(2000)
		time.Sleep(time.Duration(kill) * time.Millisecond)
		resume, err := s.Pause()
		require.NoError(t, err)
		time.Sleep(15 * time.Millisecond)
		require.NoError(t, errors.Join(l.agent.Kill(), resume()))
		l.start()
	}
	l.awaitDrained()
	l.verify()
}

// A kill rarely falls between two packets, so this makes the journal say it did.
func (s *faultSite) partialWriteIsTruncated(t *testing.T) {
	l := s.startAgent(t)
	l.deliver(1)
	l.deliver(1)
	require.NoError(t, l.agent.Kill())
	journals, err := filepath.Glob(filepath.Join(filepath.Dir(l.conf), "*", "*", "sinks", "out", "open-files.jsonl"))
	require.NoError(t, err)
	require.Len(t, journals, 1)
	text, err := os.ReadFile(journals[0])
	require.NoError(t, err)
	untilLastWrite := text[:bytes.LastIndex(text, []byte(`"length":`))]
	require.NoError(t, os.WriteFile(journals[0], append(untilLastWrite, `"length":999999}`+"\n"...), 0o600))
	// The channel may give both events again, so they must have another place.
	conf, err := os.ReadFile(l.conf)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(l.conf, []byte(strings.ReplaceAll(string(conf), "path = /", "path = /elsewhere/")), 0o600))

	l.start()
	l.sent = 1
	assert.Zero(t, l.verify())
}

func (s *faultSite) twoAgentsShareADirectory(t *testing.T) {
	keys := []string{"rollCount = 2", "path = /" + t.Name()}
	first, second := s.startAgent(t, keys...), s.startAgent(t, keys...)
	for range 5 {
		first.send(20)
		second.sent = first.sent
		second.send(20)
		first.sent = second.sent
	}
	for _, l := range []*faultRun{first, second} {
		l.awaitDrained()
		l.stop()
	}
	assert.Zero(t, first.verify())
}

func (s *faultSite) dataNodeRestart(t *testing.T) {
	l := s.startAgent(t)
	l.deliver(30)
	require.NoError(t, s.StopDataNode(t.Context(), 0))
	l.send(30)
	l.awaitLog("component is failing")
	require.NoError(t, s.StartDataNode(t.Context(), 0))
	l.deliver(30)
	l.await(func() (bool, error) {
		_, inUse := l.files()
		return len(inUse) == 3, nil
	})
	l.stop()
	assert.Zero(t, l.verify())
}

func (s *faultSite) nameNodeRestart(t *testing.T) {
	l := s.startAgent(t, "rollCount = 15", "idleTimeout = 2")
	l.deliver(30)
	require.NoError(t, s.StopNameNode(t.Context(), 0))
	l.send(30)
	l.awaitLog("component is failing")
	l.stop()

	l.start()
	l.awaitLog("cannot reach " + s.URL)
	l.send(30)
	require.NoError(t, s.StartNameNode(t.Context(), 0))
	l.awaitDrained()
	assert.Zero(t, l.verify())
	assert.Equal(t, 1, strings.Count(l.agent.Log(), "cannot reach"))
}

func TestHDFSFailover(t *testing.T) {
	s := startFaultSite(t, hadoop.Options{HA: true, DataNodes: 3, Settings: quickRecovery})
	t.Run("NameNode", func(t *testing.T) {
		l := s.startAgent(t, "rollCount = 15", "idleTimeout = 2", "path = "+s.URL+"/"+t.Name()+"/%{bucket}")
		l.deliver(30)
		require.NoError(t, s.FailOver(t.Context(), 1))
		l.deliver(30)
		require.NoError(t, s.StopNameNode(t.Context(), 1))
		l.send(30)
		require.NoError(t, s.FailOver(t.Context(), 0))
		l.deliver(30)
		assert.Zero(t, l.verify())
	})
	t.Run("OneDataNodeOfThree", func(t *testing.T) {
		l := s.startAgent(t, "idleTimeout = 2")
		l.deliver(30)
		require.NoError(t, s.StopDataNode(t.Context(), 1))
		l.deliver(30)
		assert.Zero(t, l.verify())
		files, _ := l.files()
		for _, file := range files {
			assert.Equal(t, 3, file.Replication, file.Path)
		}
	})
	t.Run("ThatDataNodeHangs", func(t *testing.T) {
		silent, err := net.Listen("tcp", s.DataNodes[1])
		require.NoError(t, err)
		defer silent.Close()
		l := s.startAgent(t, "callTimeout = 2000", "rollCount = 1")
		l.deliver(1)
		l.stop()
		l.start()
		assert.Zero(t, l.verify())
	})
}

func TestHDFSKerberos(t *testing.T) {
	s, realm, login := startSecureSite(t, map[string]string{
		"dfs.data.transfer.protection": "privacy", "hadoop.rpc.protection": "privacy",
		"hadoop.proxyuser.flume.hosts": "*", "hadoop.proxyuser.flume.users": "etl",
	})

	for owner, keys := range map[string][]string{"flume": login, "etl": append(login[:2:2], "proxyUser = etl")} {
		t.Run("WritesAs_"+owner, func(t *testing.T) {
			l := s.startAgent(t, append(keys, "path = /"+owner+"/%{bucket}")...)
			l.dir = "/" + owner
			l.deliver(3000)
			l.stop()
			assert.Zero(t, l.verify())
			files, _ := l.files()
			assert.Equal(t, owner, files[0].Owner)
		})
	}
	t.Run("RequestsAreEncrypted", func(t *testing.T) {
		assert.NotContains(t, s.requestsOfAWrite(t, login), "FlumeData")
	})
	t.Run("OutlivesItsTicketsAndANameNodeRestart", func(t *testing.T) {
		conf, site := filepath.Join(t.TempDir(), "krb5.conf"), *s
		require.NoError(t, os.WriteFile(conf, []byte("include "+realm.Conf+"\n[libdefaults]\nticket_lifetime = 2s\n"), 0o600))
		site.args = []string{"-c", s.ConfDir, "-Djava.security.krb5.conf=" + conf}
		l := site.startAgent(t, append(login[:2:2], "rollCount = 10")...)
		l.deliver(30)
		tickets := func() int { return strings.Count(realm.Log(), "flume@"+kdc.Realm+" for krbtgt/") }
		before := tickets()
		l.await(func() (bool, error) { return tickets() > before, nil })
		l.deliver(3)
		require.NoError(t, s.StopNameNode(t.Context(), 0))
		l.send(30)
		l.awaitLog("component is failing")
		require.NoError(t, s.StartNameNode(t.Context(), 0))
		l.awaitDrained()
		l.stop()
		l.start()
		assert.Zero(t, l.verify())
	})
	for name, tc := range map[string]struct {
		keys    []string
		refusal string
	}{
		"NewDirectory":      {append(login[:2:2], "path = /flume/new/%{bucket}"), ""},
		"AnothersDirectory": {append(login[:2:2], "path = /etl/new"), "permission denied"},
		"ForbiddenProxy":    {append(login[:2:2], "proxyUser = admin"), "act as admin"},
		"WithoutAnyLogin":   {nil, "hdfs.kerberosPrincipal"},
	} {
		t.Run("Probe"+name, func(t *testing.T) {
			out, err := s.configure(t, tc.keys...).probe()
			assert.Equal(t, tc.refusal != "", err != nil, out)
			assert.Contains(t, out, tc.refusal)
		})
	}
}
