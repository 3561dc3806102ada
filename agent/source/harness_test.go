package source

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience ends a wait that has gone wrong.
const patience = 20 * time.Second

type props = config.Properties

// A putFunc decides the outcome of each put.
type putFunc func(ctx context.Context, events []event.Event) error

func failWith(err error) putFunc { return func(context.Context, []event.Event) error { return err } }

// A stall is a channel that is full until release is closed.
type stall struct{ entered, release chan struct{} }

func newStall() stall { return stall{make(chan struct{}, 1024), make(chan struct{})} }

func (s stall) put(ctx context.Context, _ []event.Event) error {
	select {
	case s.entered <- struct{}{}:
	default:
	}
	select {
	case <-s.release:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A rig is a source and the output that it feeds.
type rig struct {
	tb       testing.TB
	source   component.Source
	counters component.Counters
	health   *component.Health
	warnings []config.Warning
	put      putFunc // nil for success
	discard  bool
	panics   chan any

	addr   string
	cancel context.CancelFunc
	stop   func() // returns once the source is closed

	mu      sync.Mutex
	batches [][]event.Event
}

func build(tb testing.TB, typeName string, own props) (*rig, error) {
	tb.Helper()
	kind, err := Types().Find("type", typeName)
	require.NoError(tb, err)
	r := &rig{tb: tb, source: kind.New(), panics: make(chan any, 16)}
	all := props{}
	loopback := props{"bind": "127.0.0.1", "host": "127.0.0.1", "port": "0", "ports": "0"}
	for _, key := range r.source.Keys() {
		if name := key.Spec().Name; loopback[name] != "" {
			all[name] = loopback[name]
		}
	}
	maps.Copy(all, own)
	r.health = component.NewHealth(slog.New(slog.DiscardHandler))
	goroutines := new(component.Goroutines)
	goroutines.OnPanic(func(p *component.PanicError) { r.panics <- p.Value })
	r.warnings, err = component.Build(r.source, all, component.Setup{StateDir: tb.TempDir(), Goroutines: goroutines, Counters: &r.counters, Health: r.health, Log: slog.New(slog.DiscardHandler)})
	return r, err
}

func start(tb testing.TB, typeName string, own props, put putFunc) *rig {
	tb.Helper()
	r, err := build(tb, typeName, own)
	require.NoError(tb, err)
	r.put = put
	return r.run()
}

func (r *rig) run() *rig {
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	require.NoError(r.tb, r.source.Open(ctx))
	r.addr = fmt.Sprint("127.0.0.1:", r.figure(PortGauge))
	result := make(chan error)
	go func() { result <- r.source.Run(ctx, r) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(r.tb, <-result)
		require.NoError(r.tb, r.source.Close(context.Background()))
	})
	r.tb.Cleanup(r.stop)
	return r
}

func (r *rig) Put(ctx context.Context, events []event.Event) error {
	defer clear(events)
	if r.put != nil {
		if err := r.put(ctx, events); err != nil {
			return err
		}
	}
	if !r.discard {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.batches = append(r.batches, slices.Clone(events))
	}
	return nil
}

func (r *rig) PutWait(ctx context.Context, events []event.Event) error { return r.Put(ctx, events) }

func (r *rig) PutAcked(ctx context.Context, events []event.Event, ack component.Ack) error {
	err := r.Put(ctx, events)
	if err == nil {
		ack.Done(nil)
	}
	return err
}

func (r *rig) events() []event.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.batches...)
}

func (r *rig) batchSizes() (sizes []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, batch := range r.batches {
		sizes = append(sizes, len(batch))
	}
	return sizes
}

func (r *rig) bodies() []string { return bodiesOf(r.events()) }

func bodiesOf(events []event.Event) (bodies []string) {
	for _, e := range events {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func (r *rig) figure(name string) int64 {
	counts, gauges := r.counters.Snapshot()
	return counts[name] + gauges[name]
}

func (r *rig) losses() (losses []component.Loss) {
	for _, total := range r.health.Losses() {
		total.NextStep = "" // tests do not assert on prose
		losses = append(losses, total.Loss)
	}
	return losses
}

func (r *rig) conditions() (kinds []string) {
	for _, c := range r.health.Conditions() {
		kinds = append(kinds, c.Kind)
	}
	return kinds
}

func (r *rig) warned() (keys []string) {
	for _, w := range r.warnings {
		keys = append(keys, w.Key)
	}
	return keys
}

func (r *rig) await(condition func() bool) {
	r.tb.Helper()
	require.Eventually(r.tb, condition, patience, time.Millisecond)
}

func (r *rig) dial(network string) net.Conn {
	r.tb.Helper()
	conn, err := net.Dial(network, r.addr)
	require.NoError(r.tb, err)
	require.NoError(r.tb, conn.SetDeadline(time.Now().Add(patience)))
	r.tb.Cleanup(func() { conn.Close() })
	return conn
}

func (r *rig) send(conn net.Conn, text string) {
	r.tb.Helper()
	_, err := conn.Write([]byte(text))
	require.NoError(r.tb, err)
}

// stores returns an authority, a server's keystore and a truststore.
func stores(t *testing.T) (ca *testcert.CA, keystore, truststore string) {
	t.Helper()
	ca, dir := testcert.NewCA(), t.TempDir()
	keystore, err := ca.Server().WriteKeystore(dir, testcert.JKS)
	require.NoError(t, err)
	truststore, err = ca.WriteTruststore(dir, testcert.PEM)
	require.NoError(t, err)
	return ca, keystore, truststore
}
