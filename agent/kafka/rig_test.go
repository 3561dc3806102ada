package kafka_test

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"example.com/millrace/agent"
	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/plan"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/testlog"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for the client's timers, so many more can run than there are CPUs.
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

const testTimeout = time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, testTimeout, 10*time.Millisecond, what)
}

// A cluster is a fake Kafka cluster that can simulate an outage, with a client for the test.
type cluster struct {
	*kfake.Cluster
	t      testing.TB
	addr   string
	client *kgo.Client

	down  atomic.Bool
	mu    sync.Mutex
	conns []net.Conn
}

func newCluster(tb testing.TB, opts ...kfake.Opt) *cluster {
	tb.Helper()
	c := &cluster{t: tb}
	var err error
	c.Cluster, err = kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Millisecond),
		kfake.ListenFn(func(network, address string) (net.Listener, error) {
			l, err := net.Listen(network, address)
			return faultyListener{l, c}, err
		}),
	}, opts...)...)
	require.NoError(tb, err)
	tb.Cleanup(c.Close)
	c.addr = c.ListenAddrs()[0]
	c.client = c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	return c
}

type faultyListener struct {
	net.Listener
	cluster *cluster
}

func (l faultyListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		l.cluster.mu.Lock()
		l.cluster.conns = append(l.cluster.conns, conn)
		l.cluster.mu.Unlock()
		if !l.cluster.down.Load() {
			return conn, nil
		}
		conn.Close()
	}
}

// goDown closes every connection, and each new one until comeBack.
func (c *cluster) goDown() {
	c.down.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
}

func (c *cluster) comeBack() { c.down.Store(false) }

func (c *cluster) newClient(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(c.addr), kgo.DisableClientMetrics(), kgo.MetadataMinAge(10*time.Millisecond))...)
	require.NoError(c.t, err)
	c.t.Cleanup(cl.Close)
	return cl
}

func (c *cluster) produce(records ...*kgo.Record) {
	c.t.Helper()
	require.NoError(c.t, c.client.ProduceSync(c.t.Context(), records...).FirstErr())
}

// fill spreads bodies over a topic's partitions.
func (c *cluster) fill(topic string, bodies ...string) {
	c.t.Helper()
	partitions := len(c.PartitionInfos(topic))
	var records []*kgo.Record
	for i, body := range bodies {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: []byte(body)})
	}
	c.produce(records...)
}

func (c *cluster) count(topic string) (n int) {
	for _, p := range c.PartitionInfos(topic) {
		n += int(p.HighWatermark)
	}
	return n
}

// records returns all that a topic holds now.
func (c *cluster) records(topic string) (records []*kgo.Record) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), testTimeout)
	defer cancel()
	cl := c.newClient(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(10*time.Millisecond))
	defer cl.Close()
	for want := c.count(topic); len(records) < want; {
		fetches := cl.PollFetches(ctx)
		require.NoError(c.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func (c *cluster) values(topic string) (values []string) {
	c.t.Helper()
	for _, r := range c.records(topic) {
		values = append(values, string(r.Value))
	}
	return values
}

// committed returns the sum of the default group's offsets, or -1 if it has none.
func (c *cluster) committed() (sum int) {
	offsets, err := kadm.NewClient(c.client).FetchOffsets(c.t.Context(), "flume")
	if err != nil || len(offsets) == 0 {
		return -1
	}
	offsets.Each(func(o kadm.OffsetResponse) { sum += int(o.At) })
	return sum
}

func (c *cluster) awaitMembers(n int) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), testTimeout)
	defer cancel()
	_, err := c.WaitGroupStable(ctx, "flume", n)
	require.NoError(c.t, err)
}

func numbered(from, to int) (bodies []string) {
	for i := from; i < to; i++ {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

func eventsOf(bodies ...string) (events []event.Event) {
	for _, body := range bodies {
		events = append(events, event.NewText(body, nil))
	}
	return events
}

func bodiesOf(events []event.Event) (bodies []string) {
	for _, e := range events {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func withHeader(body, key, value string) event.Event {
	return event.NewText(body, map[string]string{key: value})
}

// properties reads lines of key = value. The last of a repeated key wins.
func properties(tb testing.TB, prefix string, lines ...string) config.Properties {
	tb.Helper()
	props := config.Properties{}
	for line := range strings.Lines(strings.Join(lines, "\n")) {
		if key, value, ok := strings.Cut(line, "="); ok {
			props[prefix+strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return props
}

// A builtComponent is a component outside any agent.
type builtComponent[T component.Component] struct {
	it       T
	counters component.Counters
	health   *component.Health
	log      testlog.Buffer
	warnings []config.Warning

	goroutines component.Goroutines
	onLog      func(line string)
}

func (p *builtComponent[T]) Write(line []byte) (int, error) {
	if p.onLog != nil {
		p.onLog(string(line))
	}
	return p.log.Write(line)
}

func tryBuild[T component.Component](tb testing.TB, of component.Type[T], defines map[string]string, lines ...string) (*builtComponent[T], error) {
	tb.Helper()
	p := &builtComponent[T]{it: of.New()}
	var err error
	log := slog.New(slog.NewTextHandler(p, nil))
	p.health = component.NewHealth(log)
	p.warnings, err = component.Build(p.it, properties(tb, "", lines...), component.Setup{
		Log: log, Health: p.health, Counters: &p.counters, Goroutines: &p.goroutines, Defines: defines,
	})
	return p, err
}

func build[T component.Component](tb testing.TB, of component.Type[T], c *cluster, lines ...string) *builtComponent[T] {
	tb.Helper()
	p, err := tryBuild(tb, of, nil, append([]string{"kafka.bootstrap.servers = " + c.addr}, lines...)...)
	require.NoError(tb, err)
	return p
}

// A collector is a sink that keeps its events.
type collector struct {
	component.NoKeys
	mu     sync.Mutex
	events []event.Event
}

func (*collector) BatchSize() int              { return 100 }
func (*collector) Open(context.Context) error  { return nil }
func (*collector) Close(context.Context) error { return nil }

func (c *collector) Write(_ context.Context, batch *component.Batch) error {
	events := batch.Events
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, events...)
	return nil
}

func (c *collector) all() []event.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

func (c *collector) await(t *testing.T, n int) []event.Event {
	t.Helper()
	eventually(t, fmt.Sprint(n, " events arrive"), func() bool { return len(c.all()) >= n })
	return c.all()
}

// A runningAgent is a whole agent. Unless its lines say otherwise, it has the embedded
// source "in", the memory channel "mid" and the collector "out".
type runningAgent struct {
	*agent.Agent
	t        *testing.T
	out      collector
	log      testlog.Buffer
	stateDir string
	stop     func()
}

func startAgent(t *testing.T, lines ...string) *runningAgent {
	t.Helper()
	return startAgentIn(t, t.TempDir(), lines...)
}

func startAgentIn(t *testing.T, stateDir string, lines ...string) *runningAgent {
	t.Helper()
	r := &runningAgent{t: t, stateDir: stateDir}
	registry := builtin.Registry()
	registry.Sinks.Add("collector", func() component.Sink { return &r.out })
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var err error
	r.Agent, err = agent.New(ctx, agent.Config{Options: plan.Options{
		Agent: "a", Registry: registry, StateDir: stateDir, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
		Properties: properties(t, "a.", append([]string{`
			sources = in
			channels = mid
			sinks = out
			sources.in.type = embedded
			sources.in.channels = mid
			channels.mid.type = memory
			sinks.out.type = collector
			sinks.out.channel = mid`}, lines...)...),
	}})
	if err != nil {
		cancel()
	}
	require.NoError(t, err)
	stopped := make(chan error)
	go func() { stopped <- r.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-stopped)
		if t.Failed() {
			t.Log(r.log.String())
		}
	})
	t.Cleanup(r.stop)
	return r
}

// kafkaAt makes a component, such as "sinks.out", a Kafka one with further keys.
func kafkaAt(where string, c *cluster, keys ...string) string {
	keys = append([]string{"type = kafka", "kafka.bootstrap.servers = " + c.addr}, keys...)
	return where + "." + strings.Join(keys, "\n"+where+".")
}

func (r *runningAgent) put(events ...event.Event) {
	r.t.Helper()
	require.NoError(r.t, r.Put(r.t.Context(), "in", events...))
}

func (r *runningAgent) status(name string) component.Status {
	status := r.Status()
	all := slices.Concat(status.Sources, status.Channels, status.Sinks)
	return all[slices.IndexFunc(all, func(c component.Status) bool { return c.Name == name })]
}

func (r *runningAgent) awaitState(name string, state component.State) {
	r.t.Helper()
	eventually(r.t, name+" is in state "+string(state), func() bool { return r.status(name).State == state })
}

func (r *runningAgent) awaitCount(name, counter string, n int) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(counter, " of ", name, " reaches ", n), func() bool { return r.status(name).Counts[counter] >= int64(n) })
}

// deadLetters returns the text of the dead-letter files.
func (r *runningAgent) deadLetters() (text string) {
	r.t.Helper()
	require.NoError(r.t, filepath.WalkDir(r.stateDir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".jsonl" {
			var content []byte
			content, err = os.ReadFile(path)
			text += string(content)
		}
		return err
	}))
	return text
}

// hang makes the cluster stop responding.
func (c *cluster) hang() {
	c.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		return nil, nil, true
	})
}
