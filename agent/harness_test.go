package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent"
	"example.com/millrace/agent/channel"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/plan"
	"example.com/millrace/agent/selector"
	"example.com/millrace/agent/sink"
	"example.com/millrace/agent/sinkgroup"
	"example.com/millrace/agent/source"
	"example.com/millrace/event"
	"example.com/millrace/internal/testlog"
)

func TestMain(m *testing.M) {
	agent.UseNetwork(new(agent.PipeNetwork))
	goleak.VerifyTestMain(m)
}

// oneLine is a whole flow. Tests add keys to it, and a later key wins.
const oneLine = `
sources = r
channels = c
sinks = k
sources.r.type = fake
sources.r.channels = c
channels.c.type = memory
channels.c.capacity = 1000
sinks.k.type = fake
sinks.k.channel = c
`

// A harness runs one agent after another from the same file and state directory, with
// the built-in channels and with fakes that outlive each agent.
type harness struct {
	*agent.Agent
	t      testing.TB
	config agent.Config
	logs   testlog.Buffer
	fakes  sync.Map // by name

	cancel context.CancelFunc
	result func() error // of Run, once it has returned
}

func newHarness(tb testing.TB, conf string) *harness {
	tb.Helper()
	r, dir := &harness{t: tb}, tb.TempDir()
	registry := &component.Registry{
		Sources: source.Types(), ChannelSelectors: selector.Types(), Channels: channel.Types(), Sinks: sink.Types(),
		SinkProcessors: sinkgroup.Processors(), SinkSelectors: sinkgroup.Selectors(),
	}
	r.addFakes(registry)
	r.config.Options = plan.Options{
		Agent: "a", Files: []string{filepath.Join(dir, "a.conf")}, StateDir: filepath.Join(dir, "state"),
		Registry: registry, Logger: slog.New(slog.NewTextHandler(&r.logs, nil)),
	}
	r.write(conf)
	return r
}

// write saves conf as the agent's file, with the agent's name before each key.
func (r *harness) write(conf string) {
	var file strings.Builder
	for line := range strings.Lines(conf) {
		line = strings.TrimSpace(line)
		if line != "" {
			file.WriteString("a." + line + "\n")
		}
	}
	require.NoError(r.t, os.WriteFile(r.config.Files[0], []byte(file.String()), 0o600))
}

func (r *harness) load() {
	r.t.Helper()
	var err error
	r.Agent, err = agent.New(r.t.Context(), r.config)
	require.NoError(r.t, err)
}

func (r *harness) run() { r.runAs(r.Run) }

func (r *harness) runAs(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	result := sync.OnceValue(func() error { return <-done })
	r.cancel, r.result = cancel, result
	r.t.Cleanup(func() {
		cancel()
		_ = result() // tests that care have looked
	})
}

// start is for synctest, and returns once the agent has nothing to do.
func (r *harness) start() {
	r.t.Helper()
	r.load()
	r.run()
	synctest.Wait()
}

func (r *harness) stop() error {
	r.cancel()
	return r.result()
}

// put sends bodies through the source r, and lets the agent do all that it can.
func (r *harness) put(bodies ...string) {
	r.t.Helper()
	require.NoError(r.t, r.Put(r.t.Context(), "r", texts(bodies...)...))
	synctest.Wait()
}

func (r *harness) reload(conf string) error {
	r.write(conf)
	defer synctest.Wait()
	return r.Reload(r.t.Context())
}

func (r *harness) status(name string) component.Status {
	r.t.Helper()
	status := r.Status()
	all := slices.Concat(status.Sources, status.Channels, status.Sinks)
	i := slices.IndexFunc(all, func(c component.Status) bool { return c.Name == name })
	require.GreaterOrEqual(r.t, i, 0, "no component %s", name)
	return all[i]
}

func (r *harness) held(channel string) int { return int(r.status(channel).Fill.Events) }

func (r *harness) count(name, counter string) int { return int(r.status(name).Counts[counter]) }

// ownDir returns the state directory of the only agent that has run.
func (r *harness) ownDir() string {
	r.t.Helper()
	dirs, err := filepath.Glob(filepath.Join(r.config.StateDir, "a-*"))
	require.NoError(r.t, err)
	require.Len(r.t, dirs, 1)
	return dirs[0]
}

func (r *harness) deadLetterFile() string { return filepath.Join(r.ownDir(), "dead-letter.jsonl") }

type deadLetter struct {
	Headers                 map[string]string
	Body, Component, Reason string
}

func (r *harness) deadLetters() (letters []deadLetter) {
	r.t.Helper()
	data, err := os.ReadFile(r.deadLetterFile())
	if !os.IsNotExist(err) {
		require.NoError(r.t, err)
	}
	for line := range bytes.Lines(data) {
		var l deadLetter
		require.NoError(r.t, json.Unmarshal(line, &l))
		letters = append(letters, l)
	}
	return letters
}

// blockDeadLetters makes the file unwritable, even by root, until unblock.
func (r *harness) blockDeadLetters() (unblock func()) {
	require.NoError(r.t, os.Mkdir(r.deadLetterFile(), 0o700))
	return func() { require.NoError(r.t, os.Remove(r.deadLetterFile())) }
}

// Tests require each of these to be logged as well as not to be, so that a reworded
// message fails a test and does not make one pass forever.
const (
	panicAttr        = " stack="
	unclaimedWarning = "saved events belong"
	reloadFailed     = "reload failed"
	reloadSucceeded  = "configuration reloaded"
)

func (r *harness) reloads() int { return r.logged(reloadFailed) + r.logged(reloadSucceeded) }

func (r *harness) logged(text string) int { return strings.Count(r.logs.String(), text) }

func texts(bodies ...string) (events []event.Event) {
	for _, body := range bodies {
		events = append(events, event.NewText(body, nil))
	}
	return events
}

func numbers(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

// A hook is a function that a test can replace while the agent runs.
type hook[F any] struct{ f atomic.Pointer[F] }

func (h *hook[F]) set(f F) { h.f.Store(&f) }
func (h *hook[F]) clear()  { h.f.Store(nil) }
