package fault

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

var (
	totalEvents = flag.Int64("events", 0, "run every sender on every transport, until this many events are acknowledged in all; 0 runs each sender on one transport")
	seed        = flag.Uint64("seed", 1, "the seed of the faults")
)

const (
	servers        = 3
	callers        = 24
	minEvents      = 12_500 // in each case
	minFaults      = 30     // in each case
	requestTimeout = 1500 * time.Millisecond
)

type props = rpcclient.Properties

var discard = slog.New(slog.DiscardHandler)

var transports = []struct {
	name  string
	props props
	tls   bool
}{
	{"avro", props{}, false},
	{"avro deflate", props{"compression-type": "deflate", "compression-level": "1"}, false},
	{"thrift compact", props{"transport": "thrift"}, false},
	{"thrift binary over TLS", props{"transport": "thrift", "protocol": "binary"}, true},
}

var senders = []struct {
	name    string
	connect func(*trial) rpcclient.RpcClient
	send    func(*trial, rpcclient.RpcClient)
}{
	{"one host", func(t *trial) rpcclient.RpcClient { return t.client(nil, t.servers[0]) }, (*trial).callDirectly},
	{"failover", (*trial).failover, (*trial).callDirectly},
	{"load balancing", (*trial).balanced, (*trial).callDirectly},
	{"failover over load balancing", (*trial).nested, (*trial).callDirectly},
	{"producer over failover", (*trial).failover, producing(producer.Config{})},
	{"producer over load balancing", (*trial).balanced, producing(producer.Config{MaxInFlight: 4})},
	{"load balancing over changing hosts", changing((*trial).balanced), (*trial).callDirectly},
	{"routing by key over changing hosts", changing((*trial).byKey), (*trial).callDirectly},
	{"producer routing by key", (*trial).byKey, producing(producer.Config{})},
	{"spool routing by key over changing hosts", changing((*trial).byKey), (*trial).spool},
}

func TestNoAcknowledgedEventIsLostUnderRandomFaults(t *testing.T) {
	goroutines, descriptors, heap := goleak.IgnoreCurrent(), openDescriptors(), liveHeap()
	cases := int64(len(transports) * len(senders))
	var stream uint64
	var acknowledged, duplicates, faults int64
	for i, transport := range transports {
		for j, sender := range senders {
			stream++
			if *totalEvents == 0 && i != j%len(transports) {
				continue
			}
			t.Run(transport.name+", "+sender.name, func(t *testing.T) {
				tr := newTrial(t, transport.props, transport.tls, stream)
				tr.target = max(minEvents, (*totalEvents+cases-1)/cases)
				tr.run(sender.connect(tr), sender.send)
				acknowledged += tr.acknowledged.Load()
				duplicates += int64(len(tr.ledger.duplicates))
				faults += tr.chaos.faults.Load()
			})
		}
	}
	t.Logf("seed %d: %d events acknowledged through %d faults, with %d duplicates", *seed, acknowledged, faults, duplicates)

	goleak.VerifyNone(t, goroutines)
	require.LessOrEqual(t, openDescriptors(), descriptors)
	require.Less(t, liveHeap(), heap+2<<20)
}

// A trial is one kind of sender on one transport.
type trial struct {
	*testing.T
	props          props
	stream         uint64
	target         int64
	servers        []*testserver.Server
	ledger         *ledger
	chaos          *chaos
	schedulerDelay schedulerDelay
	changesHosts   bool

	acknowledged atomic.Int64
	overrun      atomic.Int64 // the longest time by which a call missed its deadline
}

func newTrial(t *testing.T, transport props, tls bool, stream uint64) *trial {
	t.Helper()
	tr := &trial{T: t, stream: stream, ledger: newLedger()}
	tr.chaos = &chaos{random: tr.random(0)}
	opts := []testserver.Option{testserver.WithHandler(tr.ledger), testserver.WithLogger(discard)}
	if tls {
		opts = append(opts, testserver.WithTLS())
	}
	for range servers {
		tr.servers = append(tr.servers, testserver.New(t, opts...))
	}
	tr.props = tr.servers[0].Properties()
	maps.Copy(tr.props, transport)
	tr.props["request-timeout"], tr.props["maxBackoff"] = requestTimeout.String(), "30ms"
	return tr
}

func (t *trial) random(id int) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, t.stream<<32|uint64(id)))
}

func (t *trial) client(kind props, servers ...*testserver.Server) rpcclient.RpcClient {
	p := maps.Clone(t.props)
	maps.Copy(p, kind)
	var hosts []string
	for _, s := range servers {
		hosts = append(hosts, s.Addr())
	}
	p["hosts"] = strings.Join(hosts, " ")
	client, err := rpcclient.New(p, rpcclient.WithDialer(t.chaos.dial), rpcclient.WithLogger(discard))
	require.NoError(t, err)
	return client
}

func (t *trial) failover() rpcclient.RpcClient {
	return t.client(props{"client.type": "failover"}, t.servers...)
}

func (t *trial) balanced() rpcclient.RpcClient {
	return t.client(props{"client.type": "loadbalance"}, t.servers...)
}

func (t *trial) byKey() rpcclient.RpcClient {
	return t.client(props{"client.type": "loadbalance", "host-selector": "hash", "hash-header": keyHeader}, t.servers...)
}

// changing makes the hosts of a client change throughout its trial.
func changing(connect func(*trial) rpcclient.RpcClient) func(*trial) rpcclient.RpcClient {
	return func(t *trial) rpcclient.RpcClient {
		t.changesHosts = true
		return connect(t)
	}
}

// changeHosts gives client a random choice of the servers, again and again, until ctx
// ends or the client is closed.
func (t *trial) changeHosts(ctx context.Context, client rpcclient.RpcClient) {
	random := t.random(50)
	for ctx.Err() == nil {
		var hosts []string
		for _, i := range random.Perm(servers)[:1+random.IntN(servers)] {
			hosts = append(hosts, t.servers[i].Addr())
		}
		if err := rpcclient.SetHosts(client, hosts...); err != nil {
			assert.ErrorIs(t, err, rpcclient.ErrClosed)
			return
		}
		pause(ctx, random, 30*time.Millisecond)
	}
}

func (t *trial) nested() rpcclient.RpcClient {
	pair := t.client(props{"client.type": "loadbalance", "host-selector": "random"}, t.servers[:2]...)
	children := []rpcclient.RpcClient{pair, t.client(nil, t.servers[2])}
	client, err := rpcclient.NewFailover(children, props{"maxBackoff": "30ms"}, rpcclient.WithLogger(discard))
	require.NoError(t, err)
	return client
}

func (t *trial) run(client rpcclient.RpcClient, send func(*trial, rpcclient.RpcClient)) {
	ctx, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	background.Go(func() { t.schedulerDelay.watch(ctx) })
	for i, s := range t.servers {
		background.Go(func() { t.chaos.injectFaults(ctx, s, t.random(1+i)) })
	}
	if t.changesHosts {
		background.Go(func() { t.changeHosts(ctx, client) })
	}
	send(t, client)
	assert.NoError(t, client.Close())
	stop()
	background.Wait()
	for _, s := range t.servers {
		s.Stop()
	}
	require.NoError(t, t.ledger.audit())
	require.Less(t, time.Duration(t.overrun.Load()), t.schedulerDelay.tolerance(), "a call missed its deadline")
}

// untilDone runs step on many goroutines until the target is reached.
func (t *trial) untilDone(ordered bool, step func(*caller)) {
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			c := &caller{Rand: t.random(100 + i), firstKey: i * keysPerCaller, ordered: ordered}
			for !t.Failed() && (t.acknowledged.Load() < t.target || t.chaos.faults.Load() < minFaults) {
				step(c)
			}
		})
	}
	running.Wait()
}

func (t *trial) acknowledge(e event.Event) {
	if !t.ledger.stored(e) && !t.Failed() {
		t.Errorf("event %d was acknowledged and is not stored", idOf(e))
	}
	t.acknowledged.Add(1)
}

// callDirectly sends single events and batches, and resends what fails.
func (t *trial) callDirectly(client rpcclient.RpcClient) {
	t.untilDone(true, func(c *caller) {
		size := 1
		if c.IntN(3) == 0 {
			size += c.IntN(500)
		}
		for events := t.ledger.issue(c, size); len(events) > 0 && !t.Failed(); {
			limit := time.Duration(20+c.IntN(300)) * time.Millisecond
			if c.IntN(4) == 0 {
				limit = 4 * requestTimeout
			}
			events = t.call(client, events, limit)
			if len(events) > 0 {
				time.Sleep(2 * time.Millisecond) // as a program would, rather than spin on a refused dial
			}
		}
	})
}

// call makes one call, checks what it reports, and returns the events to send again.
func (t *trial) call(client rpcclient.RpcClient, events []event.Event, limit time.Duration) []event.Event {
	started := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	var err error
	if len(events) == 1 {
		err = client.Append(ctx, events[0])
	} else {
		err = client.AppendBatch(ctx, events)
	}
	took := time.Since(started)
	if late := int64(took - limit); late > t.overrun.Load() {
		t.overrun.Store(late)
	}

	report := &rpcclient.DeliveryError{Delivered: len(events)}
	if err != nil && !errors.As(err, &report) {
		t.Errorf("not a DeliveryError: %v", err)
		return nil
	}
	for i, e := range events {
		entry, outcome := t.ledger.entry(idOf(e)), report.Outcome(i)
		if outcome == rpcclient.Stored {
			t.acknowledge(e)
		}
		switch {
		case i < report.Delivered && outcome != rpcclient.Stored, i >= report.Delivered+report.InDoubt && outcome != rpcclient.NotStored:
			t.Errorf("event %d of the call is %v, with Delivered %d and InDoubt %d", i, outcome, report.Delivered, report.InDoubt)
			return nil
		case outcome == rpcclient.NotStored:
			if t.ledger.stored(e) && !entry.abandoned.Load() {
				t.Errorf("event %d is stored, and the error says that it is not: %v", idOf(e), err)
				return nil
			}
		case outcome == rpcclient.InDoubt, took >= limit/4: // nested decorators each halve the time
			entry.abandoned.Store(true)
		}
	}
	return report.Remaining(events)
}

func producing(config producer.Config) func(*trial, rpcclient.RpcClient) {
	return func(t *trial, client rpcclient.RpcClient) { t.produce(client, config) }
}

func (t *trial) spool(client rpcclient.RpcClient) {
	t.produce(client, producer.Config{SpoolDir: t.TempDir(), SpoolMaxBytes: 1 << 20})
}

// produce sends through a producer, and closes it while the faults go on.
func (t *trial) produce(client rpcclient.RpcClient, config producer.Config) {
	config.MaxEvents, config.Logger = 5000, discard
	p := producer.New(client, config)
	var accepted atomic.Int64
	t.untilDone(config.MaxInFlight <= 1, func(c *caller) {
		for _, e := range t.ledger.issue(c, 1+c.IntN(200)) {
			assert.NoError(t, p.SendFunc(t.Context(), e, func(err error) {
				if err == nil {
					t.acknowledge(e)
				}
			}))
			accepted.Add(1)
		}
	})

	if config.SpoolDir != "" { // Close would not return what it leaves there
		require.NoError(t, p.Flush(t.Context()))
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	unsent := &producer.UnsentError{}
	if err := p.Close(ctx); err != nil {
		require.ErrorAs(t, err, &unsent)
	}
	returned := map[uint32]bool{}
	for _, e := range unsent.Events {
		returned[idOf(e)] = true
	}
	require.Equal(t, accepted.Load(), t.acknowledged.Load()+int64(len(returned)))
	for id := range t.ledger.issued {
		if t.ledger.entry(id).storedBy.Load() == 0 && !returned[id] {
			t.Fatalf("event %d was accepted, and neither stored nor returned", id)
		}
	}
}

// openDescriptors is zero where the system does not list them. It leaves out those of
// the runtime's poller, which opens them at the first timer or socket and keeps them.
func openDescriptors() (count int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); !strings.HasPrefix(target, "anon_inode:") {
			count++
		}
	}
	return count
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
