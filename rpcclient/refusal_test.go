package rpcclient_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

// peers are agents and their clients, connected in memory.
type peers struct {
	*testing.T
	network   testserver.Network
	transport string
}

func withPeers(t *testing.T, test func(*peers)) {
	t.Helper()
	for _, transport := range []string{"avro", "thrift"} {
		t.Run(transport, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(&peers{T: t, transport: transport}) })
		})
	}
}

var discard = slog.New(slog.DiscardHandler)

func (p *peers) agent(opts ...testserver.Option) *testserver.Server {
	return testserver.New(p, append(opts, testserver.WithNetwork(&p.network), testserver.WithLogger(discard))...)
}

// client fails over among agents.
func (p *peers) client(more rpcclient.Properties, agents ...*testserver.Server) rpcclient.RpcClient {
	props := rpcclient.Properties{"client.type": "failover", "transport": p.transport}
	for _, agent := range agents {
		props["hosts"] += " " + agent.Addr()
	}
	maps.Copy(props, more)
	return connectTo(p.T, props, rpcclient.WithDialer(p.network.Dial))
}

func connectTo(t *testing.T, props rpcclient.Properties, opts ...rpcclient.Option) rpcclient.RpcClient {
	t.Helper()
	client, err := rpcclient.New(props, append(opts, rpcclient.WithLogger(discard))...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

func counted(n int) []event.Event {
	events := make([]event.Event, n)
	for i := range events {
		events[i].Body = []byte(strconv.Itoa(i))
	}
	return events
}

func textOf(events []event.Event) (bodies []string) {
	for _, e := range events {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

// refusing returns an option for an agent that can never store these bodies.
func refusing(bodies ...string) testserver.Option {
	return testserver.WithHandler(rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		if slices.ContainsFunc(events, func(e event.Event) bool { return slices.Contains(bodies, string(e.Body)) }) {
			return rpcserver.ErrNeverFits
		}
		return nil
	}))
}

func TestARefusalHasItsKindAndReason(t *testing.T) {
	withPeers(t, func(p *peers) {
		agent := p.agent()
		client := p.client(nil, agent)
		for fault, want := range map[testserver.Fault]error{
			testserver.Reject: nil, testserver.Busy: rpcclient.ErrBusy,
			testserver.NeverFits: rpcclient.ErrNeverFits, testserver.Forbid: rpcclient.ErrForbidden,
		} {
			agent.Inject(fault)
			var failure *rpcclient.DeliveryError
			require.ErrorAs(p, client.AppendBatch(p.Context(), counted(4)), &failure)
			require.ErrorIs(p, failure, rpcclient.ErrRejected)
			for _, kind := range []error{rpcclient.ErrBusy, rpcclient.ErrNeverFits, rpcclient.ErrForbidden} {
				require.Equal(p, errors.Is(kind, want), errors.Is(failure, kind))
			}
			require.Equal(p, want != nil, rpcclient.Reason(failure) != "")
			require.Equal(p, fault == testserver.NeverFits || fault == testserver.Forbid, failure.Permanent())
			require.Zero(p, failure.Delivered+failure.InDoubt)
		}
	})
}

func TestABatchIsSplitDownToTheEventThatNeverFits(t *testing.T) {
	withPeers(t, func(p *peers) {
		client := p.client(nil, p.agent(refusing("37")))
		var failure *rpcclient.DeliveryError
		require.ErrorAs(p, client.AppendBatch(p.Context(), counted(100)), &failure)
		require.True(p, rpcclient.NeverFits(failure))
		require.Equal(p, 37, failure.Delivered)
		require.Equal(p, rpcclient.HostUp, client.(rpcclient.StatsReporter).Stats().Hosts[0].State)
	})
}

func TestAnEventIsNotBlamedWhileAnotherHostMayTakeIt(t *testing.T) {
	withPeers(t, func(p *peers) {
		spare := p.agent()
		spare.InjectNext(1, testserver.Busy)
		client := p.client(nil, p.agent(refusing("0")), spare)
		err := client.AppendBatch(p.Context(), counted(1))
		require.ErrorIs(p, err, rpcclient.ErrNeverFits)
		require.False(p, rpcclient.NeverFits(err))
		time.Sleep(time.Minute)
		require.NoError(p, client.AppendBatch(p.Context(), counted(1)))
	})
}

func TestOnlyTheMergedEventsThatNeverFitAreRefused(t *testing.T) {
	withPeers(t, func(p *peers) {
		bad := []string{"1", "2", "4", "5", "6", "11", "12", "19"}
		agent := p.agent(refusing(bad...))
		client := p.client(rpcclient.Properties{"maxConnections": "1"}, agent)
		agent.InjectNext(1, testserver.Delay(time.Second))
		var callers sync.WaitGroup
		for _, e := range counted(20) {
			callers.Go(func() {
				err := client.Append(p.Context(), e)
				assert.Equal(p, slices.Contains(bad, string(e.Body)), err != nil, "%s: %v", e.Body, err)
			})
			synctest.Wait()
		}
		callers.Wait()
		require.Equal(p, 19, slices.Max(agent.Calls()))
	})
}

// serveOnLoopback uses a real socket, where closing with unread data would lose the response.
func serveOnLoopback(t *testing.T, server *rpcserver.Server) (address string, stored *atomic.Int64) {
	t.Helper()
	stored = new(atomic.Int64)
	server.Logger = discard
	server.Handler = rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		stored.Add(int64(len(events)))
		return nil
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { assert.NoError(t, server.Shutdown(context.Background())) })
	return listener.Addr().String(), stored
}

func TestARefusalReachesASenderThatIsStillWriting(t *testing.T) {
	events := append(counted(3), event.Event{Body: make([]byte, 12<<20)}, event.Event{})
	for _, setting := range []string{"transport=avro", "transport=thrift", "compression-type=deflate", "connect-timeout=10s"} {
		key, value, _ := strings.Cut(setting, "=")
		address, stored := serveOnLoopback(t, &rpcserver.Server{Limits: rpcserver.Limits{CallBytes: 1 << 20}})
		client := connectTo(t, rpcclient.Properties{"hosts": address, key: value})
		var failure *rpcclient.DeliveryError
		require.ErrorAs(t, client.AppendBatch(t.Context(), events), &failure)
		require.True(t, rpcclient.NeverFits(failure), failure)
		require.Equal(t, []int{3, 0}, []int{failure.Delivered, failure.InDoubt})
		require.NoError(t, client.AppendBatch(t.Context(), slices.Repeat([]event.Event{{Body: make([]byte, 50<<10)}}, 100)))
		require.EqualValues(t, 103, stored.Load())

		address, _ = serveOnLoopback(t, &rpcserver.Server{Authorize: func(context.Context, rpcserver.Peer) error { return os.ErrPermission }})
		client = connectTo(t, rpcclient.Properties{"hosts": address, key: value})
		require.ErrorAs(t, client.AppendBatch(t.Context(), events[3:]), &failure)
		require.ErrorIs(t, failure, rpcclient.ErrForbidden)
		require.Zero(t, failure.InDoubt)
	}
}

func TestBatchesGrowToTheStatedLimitUnlessTheirSizeIsSet(t *testing.T) {
	withPeers(t, func(p *peers) {
		for _, tc := range []struct {
			limit     int
			batchSize string
			want      []int
		}{
			{1000, "", []int{100, 200, 400, 800, 1000, 500}},
			{40, "", []int{100, 40, 20}},
			{1000, "100", []int{100}},
			{40, "100", []int{100}},
		} {
			agent := p.agent(testserver.WithBatchLimit(tc.limit))
			client := p.client(rpcclient.Properties{"batch-size": tc.batchSize}, agent)
			require.NoError(p, client.AppendBatch(p.Context(), counted(3000)))
			require.Equal(p, tc.want, slices.Compact(agent.Calls()[:min(6, len(agent.Calls()))])[:len(tc.want)])
			require.Equal(p, textOf(counted(3000)), textOf(agent.Events()))
			require.Equal(p, 100, client.BatchSize())
		}
	})
}

func TestBatchesGrowOnlyWhileCallsAreQuickAndHalveWhenTheyAreNot(t *testing.T) {
	withPeers(t, func(p *peers) {
		agent := p.agent(testserver.WithBatchLimit(10_000))
		client := p.client(nil, agent)
		for _, step := range []struct {
			fault testserver.Fault
			want  int
		}{
			{testserver.Delay(499 * time.Millisecond), 200}, {testserver.Delay(500 * time.Millisecond), 200},
			{testserver.Fault{}, 400}, {testserver.Fault{}, 800}, {testserver.Fault{}, 1600}, {testserver.Forbid, 1600},
			{testserver.Busy, 800}, {testserver.Delay(time.Second), 400}, {testserver.Hang, 100}, {testserver.Fault{}, 400},
		} {
			agent.InjectNext(1, step.fault)
			_ = client.AppendBatch(p.Context(), counted(rpcclient.NextBatchSize(client)))
			require.Equal(p, step.want, rpcclient.NextBatchSize(client), step)
			time.Sleep(time.Minute) // for the host's backoff
		}
	})
}

func TestBatchesDoNotGrowIntoAShortRequestTimeout(t *testing.T) {
	withPeers(t, func(p *peers) {
		slow := rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
			time.Sleep(time.Duration(len(events)) * 100 * time.Microsecond)
			return nil
		})
		agent := p.agent(testserver.WithBatchLimit(10_000), testserver.WithHandler(slow))
		client := p.client(rpcclient.Properties{"request-timeout": "300ms"}, agent)
		require.NoError(p, client.AppendBatch(p.Context(), counted(10_000)))
		require.Equal(p, 800, slices.Max(agent.Calls()))
	})
}

func TestAGrownBatchIsSplitAgainForAHostThatTakesLess(t *testing.T) {
	withPeers(t, func(p *peers) {
		large, small := p.agent(testserver.WithBatchLimit(1000)), p.agent(testserver.WithTransactionCapacity(100))
		client := p.client(nil, large, small)
		require.NoError(p, client.AppendBatch(p.Context(), counted(2000)))
		require.Equal(p, 1000, rpcclient.NextBatchSize(client))
		large.Stop()
		require.NoError(p, client.AppendBatch(p.Context(), counted(1000)))
		require.Equal(p, slices.Repeat([]int{100}, 10), small.Calls())
		require.Equal(p, textOf(counted(1000)), textOf(small.Events()))
		require.Equal(p, 100, rpcclient.NextBatchSize(client))
	})
}

func TestALimitEndsWithItsConnection(t *testing.T) {
	withPeers(t, func(p *peers) {
		large, small := p.agent(testserver.WithBatchLimit(1000)), p.agent(testserver.WithTransactionCapacity(100))
		var behindBalancer atomic.Pointer[testserver.Server]
		behindBalancer.Store(large)
		client := connectTo(p.T, rpcclient.Properties{"hosts": "balancer:1", "transport": p.transport, "reset-connection-interval": "60"},
			rpcclient.WithDialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
				return p.network.Dial(ctx, network, behindBalancer.Load().Addr())
			}))
		require.NoError(p, client.AppendBatch(p.Context(), counted(2000)))
		behindBalancer.Store(small)
		time.Sleep(time.Hour)
		require.NoError(p, client.AppendBatch(p.Context(), counted(1000)))
		require.Equal(p, slices.Repeat([]int{100}, 10), small.Calls())
	})
}

// A pipeListener accepts the connections that are sent to it.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (pipeListener) Close() error   { return nil }
func (pipeListener) Addr() net.Addr { return nil }

func TestMergedCallsAreToldWhenTheirNewConnectionIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &peers{T: t}
		agent, listener := p.agent(), make(pipeListener)
		restarted := &rpcserver.Server{
			Handler:   rpcserver.HandlerFunc(func(context.Context, []event.Event) error { return nil }),
			Authorize: func(context.Context, rpcserver.Peer) error { return rpcserver.ErrBusy },
			Logger:    discard,
		}
		go func() { _ = restarted.Serve(listener) }()
		defer restarted.Close()
		defer close(listener)

		// The short connect timeout makes the handshake a call of its own.
		props := rpcclient.Properties{"hosts": agent.Addr(), "maxConnections": "1", "connect-timeout": "5s"}
		client := connectTo(t, props, rpcclient.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			if len(agent.Calls()) == 0 {
				return p.network.Dial(ctx, network, address)
			}
			near, far := net.Pipe()
			listener <- far
			return near, nil
		}))
		agent.InjectNext(1, testserver.Delay(time.Second))
		agent.InjectNext(1, testserver.Drop)
		var callers sync.WaitGroup
		for i, e := range counted(5) {
			callers.Go(func() { assert.Equal(t, i > 0, errors.Is(client.Append(t.Context(), e), rpcclient.ErrBusy)) })
			synctest.Wait()
		}
		callers.Wait()
		require.Equal(t, []int{1, 4}, agent.Calls())
	})
}
