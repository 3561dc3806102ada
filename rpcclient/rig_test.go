package rpcclient_test

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/event"
	"example.com/millrace/internal/testlog"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type props = rpcclient.Properties

var transports = map[string]props{
	"avro":           {},
	"avro deflate":   {"compression-type": "deflate"},
	"thrift compact": {"transport": "thrift"},
	"thrift binary":  {"transport": "thrift", "protocol": "binary"},
}

var (
	failover = props{"client.type": "default_failover"}
	balanced = props{"client.type": "default_loadbalance"}
)

// A rig makes servers and clients for one test on one transport.
type rig struct {
	*testing.T
	transport props
	network   *testserver.Network // nil on real sockets
	logs      testlog.Buffer
	dials     atomic.Int64
}

// onSockets runs test on each transport, over loopback and in real time.
func onSockets(t *testing.T, test func(r *rig)) {
	t.Helper()
	for name, transport := range transports {
		t.Run(name, func(t *testing.T) { test(&rig{T: t, transport: transport}) })
	}
}

// inBubble runs test on each transport, in memory and on synctest's clock.
func inBubble(t *testing.T, test func(r *rig)) {
	t.Helper()
	for name, transport := range transports {
		t.Run(name+" in memory", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(&rig{T: t, transport: transport, network: &testserver.Network{}}) })
		})
	}
}

// everywhere covers both paths of a call: only on sockets does the caller's own
// goroutine make it.
func everywhere(t *testing.T, test func(r *rig)) {
	t.Helper()
	onSockets(t, test)
	inBubble(t, test)
}

func (r *rig) server(opts ...testserver.Option) *testserver.Server {
	opts = append(opts, testserver.WithLogger(slog.New(slog.DiscardHandler)))
	if r.network != nil {
		opts = append(opts, testserver.WithNetwork(r.network))
	}
	return testserver.New(r, opts...)
}

func (r *rig) dial(ctx context.Context, network, address string) (net.Conn, error) {
	r.dials.Add(1)
	if r.network != nil {
		return r.network.Dial(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (r *rig) options() []rpcclient.Option {
	return []rpcclient.Option{rpcclient.WithDialer(r.dial), rpcclient.WithLogger(slog.New(slog.NewTextHandler(&r.logs, nil)))}
}

func (r *rig) client(p props, opts ...rpcclient.Option) rpcclient.RpcClient {
	r.Helper()
	client, err := rpcclient.New(merge(r.transport, p), append(r.options(), opts...)...)
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, client.Close()) })
	return client
}

// send appends one event for each body, and requires that all are stored.
func (r *rig) send(client rpcclient.RpcClient, bodies ...string) {
	r.Helper()
	for _, body := range bodies {
		require.NoError(r, client.Append(r.Context(), text(body)))
	}
}

// appendWithin returns the outcome of an Append with a deadline, and its time.
func (r *rig) appendWithin(limit time.Duration, client rpcclient.RpcClient, body string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	defer cancel()
	started := time.Now()
	err := client.Append(ctx, text(body))
	return time.Since(started), err
}

func (r *rig) failure(err error) *rpcclient.DeliveryError {
	r.Helper()
	var failure *rpcclient.DeliveryError
	require.ErrorAs(r, err, &failure)
	return failure
}

// goAppend starts an Append, whose outcome comes on the channel.
func goAppend(ctx context.Context, client rpcclient.RpcClient, body string) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- client.Append(ctx, text(body)) }()
	return outcome
}

func hostsOf(servers ...*testserver.Server) props {
	addresses := make([]string, len(servers))
	for i, s := range servers {
		addresses[i] = s.Addr()
	}
	return props{"hosts": strings.Join(addresses, " ")}
}

func merge(all ...props) props {
	merged := props{}
	for _, p := range all {
		maps.Copy(merged, p)
	}
	return merged
}

func text(body string) event.Event { return event.NewText(body, nil) }

func numbers(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = strconv.Itoa(i)
	}
	return list
}

func numbered(n int) (events []event.Event) {
	for _, body := range numbers(n) {
		events = append(events, text(body))
	}
	return events
}

func bodies(s *testserver.Server) (list []string) {
	for _, e := range s.Events() {
		list = append(list, string(e.Body))
	}
	return list
}

func statsOf(client rpcclient.RpcClient) []rpcclient.HostStats {
	return rpcclient.StatsOf(client).Hosts
}

// rawServer accepts connections on loopback and runs serve on each. They stay
// open until serve closes them or the test ends.
func rawServer(tb testing.TB, serve func(net.Conn)) props {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(tb.Context(), func() { conn.Close() })
			running.Go(func() { serve(conn) })
		}
	})
	tb.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return props{"hosts": listener.Addr().String()}
}
