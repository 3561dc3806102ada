package channel

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/internal/testlog"
)

// These names are part of the format, so the tests spell them out.
const (
	subdir        = "millrace"
	stagingDir    = "takeover"
	archivePrefix = "flume-"
	flumeLockName = "in_use.lock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var kinds = []string{"memory", "file"}

// A fixture is one channel of an agent, across restarts.
type fixture struct {
	component.Channel
	component.Reserver
	t     require.TestingT
	kind  string
	props config.Properties
	types component.Types[component.Channel]
	disk  seglog.FS // replaces the real one, if set
	setup component.Setup
	logs  testlog.Buffer
}

// prepare returns a fixture whose channel is not built yet.
func prepare(tb testing.TB, kind string, props config.Properties) *fixture {
	tb.Helper()
	dir := tb.TempDir()
	f := &fixture{t: tb, kind: kind, types: Types(), props: config.Properties{}}
	if kind != "memory" {
		f.props = config.Properties{"dataDirs": filepath.Join(dir, "data"), "minimumRequiredSpace": "1MiB"}
	}
	maps.Copy(f.props, props)
	f.setup = component.Setup{
		Name: "c", StateDir: filepath.Join(dir, "state"),
		Log: slog.New(slog.NewTextHandler(&f.logs, nil)), Counters: &component.Counters{},
	}
	f.setup.Health = component.NewHealth(f.setup.Log)
	tb.Cleanup(func() {
		if f.Channel != nil {
			require.NoError(tb, f.Close(context.Background()))
		}
	})
	return f
}

func open(tb testing.TB, kind string, props config.Properties) *fixture {
	tb.Helper()
	f := prepare(tb, kind, props)
	f.restart()
	return f
}

func (f *fixture) build() ([]config.Warning, error) {
	kind, err := f.types.Find("type", f.kind)
	require.NoError(f.t, err)
	f.Channel = kind.New()
	f.Reserver = f.Channel.(component.Reserver)
	if m, ok := f.Channel.(*memory); ok && f.disk != nil {
		m.disk = f.disk
	} else if f.disk != nil {
		f.Channel.(*file).options.FS = f.disk
	}
	return component.Build(f.Channel, f.props, f.setup)
}

// restart replaces the channel with a new one, as a reload does.
func (f *fixture) restart() {
	if f.Channel != nil {
		require.NoError(f.t, f.Close(context.Background()))
	}
	_, err := f.build()
	require.NoError(f.t, err)
	require.NoError(f.t, f.Open(context.Background()))
}

// hasSave reports whether the state directory holds anything but the directory history.
func (f *fixture) hasSave() bool {
	entries, _ := os.ReadDir(f.setup.StateDir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != "folders.v1" })
}

// offer puts events as the agent does, without waiting for capacity.
func (f *fixture) offer(events []event.Event) error {
	size := component.SizeOf(events)
	if err := f.Reserve(context.Background(), size, 0); err != nil {
		return err
	}
	return f.Put(context.Background(), events, size, nil)
}

func (f *fixture) put(from, to int) { require.NoError(f.t, f.offer(numbered(from, to))) }

func (f *fixture) consumer() component.Consumer {
	c, err := f.NewConsumer(make(chan struct{}, 1))
	require.NoError(f.t, err)
	return c
}

func (f *fixture) take(c component.Consumer, n int) []event.Event {
	events, err := c.Take(n, math.MaxInt)
	require.NoError(f.t, err)
	return append([]event.Event{}, events...)
}

// drain takes and commits everything.
func (f *fixture) drain() []event.Event {
	c := f.consumer()
	defer c.Close()
	events := f.take(c, math.MaxInt)
	require.NoError(f.t, c.Commit())
	return events
}

// eventBytes is the size of each of numbered's events.
const eventBytes = 16

func numbered(from, to int) []event.Event {
	events := []event.Event{}
	for i := from; i < to; i++ {
		events = append(events, event.NewText(fmt.Sprintf("event %08d", i), map[string]string{"k": "v"}))
	}
	return events
}

func sized(bytes int) []event.Event { return []event.Event{{Body: make([]byte, bytes)}} }

// failure returns the error of the channel's oldest condition, if it has any.
func (f *fixture) failure() error {
	if conditions := f.setup.Health.Conditions(); len(conditions) > 0 {
		return conditions[0].Err
	}
	return nil
}
