package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/internal/command"
)

// tailedFlow has a sink that cannot open while the file "out" is in its way.
const tailedFlow = `a.sources = r
a.channels = c
a.sinks = k
a.sources.r.type = TAILDIR
a.sources.r.filegroups = g
a.sources.r.filegroups.g = ./.*[.]log
a.sources.r.positionFile = ${sys:dir}/positions.json
a.sources.r.maxBackoffSleep = 10
a.sources.r.channels = c
a.channels.c.type = memory
a.sinks.k.type = file_roll
a.sinks.k.sink.directory = out/files
a.sinks.k.channel = c
`

// start runs a command until the test ends or wait is called, and returns once a line of its
// standard error has ready.
func start(t *testing.T, stdout io.Writer, ready string, args ...string) (wait func(interrupt bool) outcome) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	var result outcome
	go func() {
		result.status = Run(ctx, builtin.Registry(), args, nil, stdout, w)
		_ = w.Close()
	}()
	stderr := bufio.NewReader(r)
	for line := ""; !strings.Contains(line, ready); result.stderr += line {
		var err error
		line, err = stderr.ReadString('\n')
		require.NoError(t, err, result.stderr)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		rest, _ := io.ReadAll(stderr)
		result.stderr += string(rest)
	}()
	wait = func(interrupt bool) outcome {
		if interrupt {
			cancel()
		}
		<-ended
		return result
	}
	t.Cleanup(func() { wait(true); cancel() })
	return wait
}

func startAgent(t *testing.T, name string, flags ...string) (wait func(interrupt bool) outcome) {
	t.Helper()
	return start(t, io.Discard, "agent started", append([]string{"agent", "-n", name, "-f", name + ".conf", "-Ddir=" + t.TempDir()}, flags...)...)
}

// inOwnDirs also gives the test a default state directory of its own.
func inOwnDirs(t *testing.T, files map[string]string) {
	t.Helper()
	inDirWith(t, files)
	t.Setenv("STATE_DIRECTORY", t.TempDir())
}

func awaitDump(t *testing.T, bodies ...string) {
	t.Helper()
	require.Eventually(t, func() bool { return run(t, "", "channel", "dump", "c").stdout == dumpOf(bodies...) }, time.Minute, 5*time.Millisecond)
}

func TestAnOperatorNeedsNoFlagsToInspectAndUnblockTheOnlyAgent(t *testing.T) {
	inOwnDirs(t, map[string]string{"a.conf": tailedFlow, "out": "", "app.log": "one\n\x1b[2Jtwo\n"})
	const two = `\u001b[2Jtwo`
	stop := startAgent(t, "a", "--state-dir", "elsewhere")
	awaitDump(t, "one", two)
	require.NoError(t, os.WriteFile("a.conf", []byte("a.sources = broken"), 0o600), "commands do not load it")
	require.Regexp(t, `\nc +2 +10 +\S+s +.*elsewhere`, run(t, "", "channel", "stat").stdout)

	got := run(t, "", "status", "--json")
	require.Equal(t, exitFailure, got.status)
	var report command.Report
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	require.Equal(t, "k", report.Problems[0].Name)
	require.EqualValues(t, 2, report.Components[1].Fill.Events)

	var tapped strings.Builder
	tap := start(t, &tapped, "tapping", "tap", "r", "--count", "2")
	require.Equal(t, exitOK, run(t, "", "source", "rewind", "r", "app.log").status)
	require.Equal(t, exitOK, tap(false).status)
	require.Equal(t, dumpOf("one", two), tapped.String())
	awaitDump(t, "one", two, "one", two)

	require.Equal(t, exitOK, run(t, "", "channel", "skip", "c", "--count", "3").status)
	awaitDump(t, two)
	require.Regexp(t, `\n3 +channel c`, run(t, "", "dead-letters").stdout)
	require.Equal(t, exitOK, run(t, "", "replay", "--channel", "c").status)
	awaitDump(t, two, "one", two, "one")

	require.Equal(t, exitOK, run(t, "", "channel", "skip", "c").status)
	stop(true)
	require.Contains(t, run(t, "", "dead-letters", "--json").stdout, `"events":1,`)
}

func TestCommandsSayHowToChooseAnAgent(t *testing.T) {
	inOwnDirs(t, map[string]string{"a1.conf": smallAgent, "a2.conf": strings.ReplaceAll(smallAgent, "a1", "a2")})
	commands := []string{"status", "tap k", "channel stat", "channel skip c", "source skip r x", "dead-letters", "replay"}
	for _, args := range commands {
		got := run(t, "", strings.Fields(args)...)
		require.NotEqual(t, exitOK, got.status, args)
		require.Contains(t, got.stderr, "--state-dir", args)
	}

	startAgent(t, "a1")
	startAgent(t, "a2", "--state-dir", "own")
	own, err := filepath.Abs("own")
	require.NoError(t, err)
	for _, args := range commands {
		got := run(t, "", strings.Fields(args)...)
		require.Equal(t, exitUsage, got.status, args)
		require.Contains(t, got.stderr, "-n a2 --state-dir "+own, args)
	}
	for _, flags := range []string{"-n a2", "-f a2.conf", "--state-dir own", "-n a2 -f a2.conf --state-dir own"} {
		require.Contains(t, run(t, "", strings.Fields("channel stat "+flags)...).stdout, filepath.Join(own, "a2-"), flags)
	}
	require.Contains(t, run(t, "", "status", "-n", "a3").stderr, "-n a1 ")
	require.Equal(t, exitFailure, run(t, "", "channel", "skip", "-n", "a1", "c").status, "it is empty")
}

func TestAWatchOfAHealthyAgentEndsWithStatus0(t *testing.T) {
	inOwnDirs(t, map[string]string{"a1.conf": smallAgent})
	startAgent(t, "a1")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, w := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- Run(ctx, builtin.Registry(), []string{"status", "--watch", "--json"}, nil, w, io.Discard)
		_ = w.Close()
	}()
	reports := 0
	for lines := bufio.NewScanner(r); lines.Scan(); reports++ {
		require.Contains(t, lines.Text(), `"problems":[]`)
		if reports == 1 {
			cancel()
		}
	}
	require.GreaterOrEqual(t, reports, 2)
	require.Equal(t, exitOK, <-status)
}

func TestSkipTakesTheHeadOfAKafkaChannelFromAHungSink(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "flume-channel"))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	bodies := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		if string(body) == "bad" {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	inOwnDirs(t, map[string]string{"app.log": "bad\ngood\n", "a.conf": strings.Replace(tailedFlow, "a.sinks.k.sink.directory = out/files\n", "", 1) + `
a.channels.c.type = kafka
a.channels.c.kafka.bootstrap.servers = ` + cluster.ListenAddrs()[0] + `
a.sinks.k.type = http
a.sinks.k.requestTimeout = 600000
a.sinks.k.endpoint = ` + server.URL})
	startAgent(t, "a")
	require.Equal(t, "bad", <-bodies)
	got := run(t, "", "channel", "skip", "c")
	require.Equal(t, exitOK, got.status, got)
	require.Equal(t, "good", <-bodies)
	require.Contains(t, run(t, "", "channel", "dump", "c").stderr, "millrace tap")
}
