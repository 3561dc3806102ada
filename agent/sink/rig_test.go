package sink

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/serializer"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a sink in the surroundings that an agent gives it.
type rig struct {
	component.Sink
	tb       testing.TB
	setup    component.Setup
	log      logText
	warnings []config.Warning
}

func newRig(tb testing.TB, typeName string) *rig {
	tb.Helper()
	kind, err := Types().Find("type", typeName)
	require.NoError(tb, err)
	r := &rig{Sink: kind.New(), tb: tb}
	r.setup = component.Setup{
		Log:      ownlog.NewLimited(slog.New(slog.NewTextHandler(&r.log, nil))).With("sink", "k1"),
		Counters: &component.Counters{},
		Registry: &component.Registry{Serializers: serializer.Types()},
	}
	r.setup.Health, r.setup.Goroutines = component.NewHealth(r.setup.Log), &component.Goroutines{}
	return r
}

// check configures the sink from lines of a properties file.
func (r *rig) check(lines ...string) error {
	file, err := config.Parse(strings.NewReader(strings.Join(lines, "\n")))
	require.NoError(r.tb, err)
	r.warnings, err = component.Build(r.Sink, file.Properties(), r.setup)
	return err
}

func (r *rig) open(lines ...string) *rig {
	r.tb.Helper()
	require.NoError(r.tb, r.check(lines...))
	require.NoError(r.tb, r.Open(r.tb.Context()))
	r.tb.Cleanup(func() { require.NoError(r.tb, r.Close(context.Background())) })
	return r
}

func (r *rig) write(bodies ...string) error {
	events := make([]event.Event, len(bodies))
	for i, body := range bodies {
		events[i] = event.NewText(body, nil)
	}
	return r.writeBatch(r.tb.Context(), events)
}

func (r *rig) count(name string) int { return int(r.setup.Counters.Counter(name).Load()) }

// conditions returns the summary of each.
func (r *rig) conditions() (summaries []string) {
	for _, c := range r.setup.Health.Conditions() {
		summaries = append(summaries, c.Summary)
	}
	return summaries
}

// stopping returns the context of a call that the agent ends with stop.
func stopping(t *testing.T) (ctx context.Context, stop func(within time.Duration)) {
	t.Helper()
	ctx, cancel := context.WithCancelCause(t.Context())
	return ctx, func(within time.Duration) { cancel(&component.Stopping{Deadline: time.Now().Add(within)}) }
}

func (r *rig) warnedKeys() (keys []string) {
	for _, w := range r.warnings {
		keys = append(keys, w.Key)
	}
	return keys
}

func faultyKeys(t *testing.T, err error) (keys []string) {
	t.Helper()
	for _, fault := range component.Faults(err) {
		var wrong *config.ConfigError
		require.ErrorAs(t, fault, &wrong)
		keys = append(keys, wrong.Key)
	}
	return keys
}

func requireRefusal(t *testing.T, index int, err error) {
	t.Helper()
	var bad *refusalError
	require.ErrorAs(t, err, &bad)
	require.Equal(t, index, bad.index)
	require.False(t, bad.byDestination)
}

func requireRefusalByDestination(t *testing.T, index int, err error) {
	t.Helper()
	var bad *refusalError
	require.ErrorAs(t, err, &bad)
	require.Equal(t, index, bad.index)
	require.True(t, bad.byDestination)
}

// requireFailure asserts an error after which the events stay in the channel.
func requireFailure(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	require.NotErrorAs(t, err, new(*refusalError))
}

func set(key string, value any) string {
	return key + "=" + strings.ReplaceAll(fmt.Sprint(value), `\`, `\\`)
}

type logText struct {
	mu   sync.Mutex
	text strings.Builder
	err  error
}

func (l *logText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return 0, l.err
	}
	return l.text.Write(p)
}

func (l *logText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// writeBatch gives the first refusal, if there is no failure, as a *refusalError.
func (r *rig) writeBatch(ctx context.Context, events []event.Event) error {
	batch := component.NewBatch(events, nil)
	err := r.Write(ctx, batch)
	refusals := batch.Outcome().Refusals
	if err != nil || len(refusals) == 0 {
		return err
	}
	index := slices.IndexFunc(events, func(e event.Event) bool { return bytes.Equal(e.Body, refusals[0].Event.Body) })
	return &refusalError{error: refusals[0].Err, index: index, byDestination: refusals[0].ByDestination}
}

type refusalError struct {
	error
	index         int
	byDestination bool
}
