package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/testserver"
)

// asCommand makes the test binary act as millrace, for tests that need a process.
const asCommand = "MILLRACE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		Main(builtin.Registry())
	}
	// Commands that are given no flags must not find this machine's agents.
	root, err := os.MkdirTemp("", "millrace")
	if err = errors.Join(err, os.Setenv("STATE_DIRECTORY", root)); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		_ = os.RemoveAll(root)
		os.Exit(status)
	}))
}

type outcome struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := Run(t.Context(), builtin.Registry(), args, strings.NewReader(stdin), &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

// listen starts the command on a free port. Its wait returns once it has ended.
func listen(ctx context.Context, t *testing.T, stdout io.Writer, flags ...string) (addr string, wait func() outcome) {
	t.Helper()
	r, w := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- Run(ctx, builtin.Registry(), append([]string{"listen", "127.0.0.1:0"}, flags...), nil, stdout, w)
		_ = w.Close()
	}()
	stderr := bufio.NewReader(r)
	addr = listeningAddress(t, stderr)
	rest := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(stderr)
		rest <- text
	}()
	return addr, func() outcome { return outcome{status: <-status, stderr: string(<-rest)} }
}

func listeningAddress(t *testing.T, stderr *bufio.Reader) string {
	t.Helper()
	line, err := stderr.ReadString('\n')
	require.NoError(t, err)
	addr, ok := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	require.True(t, ok, line)
	return addr
}

// inDirWith makes the working directory a new one that holds files.
func inDirWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func bodies(agent *testserver.Server) (all []string) {
	for _, e := range agent.Events() {
		all = append(all, string(e.Body))
	}
	return all
}

func TestWrongCallsExitWith2AndSendNothing(t *testing.T) {
	agent := testserver.New(t)
	inDirWith(t, map[string]string{"bad": "# comment\nbatch-size = many\n"})
	for args, want := range map[string]string{
		"sned":                            "unknown command",
		"send --nope":                     "unknown flag",
		"send":                            "give --to",
		"send --to localhost":             "has no port",
		"send --to ADDR --transport http": `transport = "http"`,
		"send --to ADDR --header x":       "want KEY=VALUE",
		"send --to ADDR --set secret":     "--set flag number 1 is malformed: want KEY=VALUE",
		"send --to ADDR --retry-for -1s":  "want 0 or more",
		"send --to ADDR -P absent":        "absent",
		"send --to ADDR -P bad":           `bad:2: config: batch-size = "many"`,
		"send --to ADDR --header a=b --set max-event-size=2": "max-event-size is 2",
		"listen 41414":                        "want HOST:PORT",
		"listen --json --quiet 127.0.0.1:0":   "not both",
		"listen --set ssl=true 127.0.0.1:0":   "keystore",
		"bench --to ADDR --batch 0":           "batch is 0",
		"bench --to ADDR --size 99999999":     "max-event-size",
		"bench --to ADDR --duration 0s":       "duration",
		"avro-client -H localhost":            "give --host and --port",
		"avro-client -P bad -F a --dirname b": "not both",
		"avro-client -P bad -R absent":        "absent",
	} {
		got := run(t, "line\n", strings.Fields(strings.ReplaceAll(args, "ADDR", agent.Addr()))...)
		require.Equal(t, exitUsage, got.status, args)
		require.Contains(t, got.stderr, want, args)
		require.Empty(t, got.stdout, args)
	}
	require.Empty(t, agent.Calls())
}

func TestHelpHasExamples(t *testing.T) {
	for _, command := range []string{"", "send", "listen", "bench", "agent", "check", "status", "tap", "dead-letters", "source skip", "channel skip", "avro-client"} {
		got := run(t, "", strings.Fields(command+" --help")...)
		require.Equal(t, exitOK, got.status)
		require.Contains(t, got.stdout, "Examples:\n  millrace "+command)
	}
}

func TestVersion(t *testing.T) {
	require.Regexp(t, `^millrace \S+ \(go.+\)\n$`, run(t, "", "--version").stdout)
	require.Equal(t, run(t, "", "--version"), run(t, "", "version"))

	release := debug.Module{Path: modulePath, Version: "v1.2.3"}
	require.Equal(t, "v1.2.3", versionIn(&debug.BuildInfo{Main: release}))
	require.Equal(t, "v1.2.3", versionIn(&debug.BuildInfo{Main: debug.Module{Path: "other", Version: "v9.0.0"}, Deps: []*debug.Module{&release}}))
	require.Equal(t, "devel", versionIn(&debug.BuildInfo{Main: debug.Module{Path: modulePath, Version: "(devel)"}}))
	require.Equal(t, "devel", versionIn(nil))
}
