package sink

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

func addressOf(srv *testserver.Server) string {
	host, port, _ := net.SplitHostPort(srv.Addr())
	return "hostname=" + host + "\nport=" + port
}

func bodiesAt(srv *testserver.Server) (bodies []string) {
	for _, e := range srv.Events() {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func TestRPCSinksDeliverShortBatchesAtOnce(t *testing.T) {
	for _, tc := range []struct{ kind, setting string }{
		{"avro", ""}, {"avro", "compression-type=deflate"}, {"thrift", ""}, {"thrift", "protocol=BINARY"},
	} {
		srv := testserver.New(t)
		r := newRig(t, tc.kind).open(addressOf(srv), "batch-size=1000", tc.setting)
		events := []event.Event{event.NewText("a", map[string]string{"k": "v"})}
		for range 2 {
			require.NoError(t, r.writeBatch(t.Context(), events))
		}
		require.Equal(t, slices.Repeat(events, 2), srv.Events())
		require.Empty(t, r.warnings)
		require.Equal(t, 1000, r.BatchSize())
		_, isThrift := r.Sink.(*rpc).client.(*rpcclient.ThriftRpcClient)
		require.Equal(t, tc.kind == "thrift", isThrift)

		require.NoError(t, r.Close(context.Background()))
		require.Equal(t, []int{1, 1}, []int{r.count("ConnectionCreatedCount"), r.count("ConnectionClosedCount")})
		require.NoError(t, r.Open(t.Context()))
		require.NoError(t, r.write("after a restart"))
	}
}

func TestCheckLeavesNoGoroutineOrConnection(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	r := newRig(t, "avro")
	require.NoError(t, r.check("client.type=default_loadbalance", "hosts=dns:///localhost:1 127.0.0.1:1"))
	require.Zero(t, r.count("ConnectionCreatedCount")+r.count("ConnectionFailedCount"))
}

func TestHostnameAndHostsGiveTheAddresses(t *testing.T) {
	for settings, want := range map[string][]string{
		"hostname=::1\nport=4545":                               {"[::1]:4545"},
		"hostname=[::1] # next\nport=4545 # tier":               {"[::1]:4545"},
		"hosts=a:1,b:2\nclient.type=failover":                   {"a:1", "b:2"},
		"hostname=a\nport=1\nhosts=h1 h2\nhosts.h2=b:2":         {"a:1", "b:2"},
		"hostname=unused\nport=9\nhosts=h1\nHosts.h1=b:2 # why": {"b:2"},
	} {
		for _, kind := range []string{"avro", "thrift"} {
			r := newRig(t, kind).open("client.type=default_failover", settings)
			var addresses []string
			for _, host := range r.Sink.(*rpc).client.(rpcclient.StatsReporter).Stats().Hosts {
				addresses = append(addresses, host.Host.Address())
			}
			require.Equal(t, want, addresses)
			require.Equal(t, strings.Contains(settings, "unused"), slices.Contains(r.warnedKeys(), "hostname"))
		}
	}
}

func TestRPCErrorsPointToTheWrittenKey(t *testing.T) {
	for settings, want := range map[string][]string{
		"hostname=\nport=":                       {"hostname", "port"},
		"port=":                                  {"port"},
		"hostname=a:1":                           {"hostname"},
		"hosts=x":                                {"hosts.x"},
		"Batch-Size=many\nprotocol=json":         {"Batch-Size", "protocol"},
		"connection-reset-interval=soon":         {"connection-reset-interval"},
		"client.type=avro":                       {"client.type"},
		"kerberos=true":                          {"client-principal", "client-keytab", "server-principal"},
		"client-keytab=/k\nserver-principal=a@B": {"client-keytab", "server-principal"},
		"ssl=yes":                                {"ssl"},
		"ssl=true\nTruststore=/no/such/file":     {"Truststore"},
		"truststore=/forgot/ssl":                 {"truststore"},
	} {
		require.Equal(t, want, faultyKeys(t, newRig(t, "thrift").check("hostname=a\nport=1", settings)), settings)
	}
}

func TestRPCWarningsAreListedAndNotLogged(t *testing.T) {
	for _, tc := range []struct{ kind, settings, key, message string }{
		{"avro", "batch-size=0", "batch-size", "the default is used"},
		{"avro", "request-timeout=30", "request-timeout", "write a unit"},
		{"avro", "connect-timeout=-1", "connect-timeout", "the default is used"},
		{"avro", "compression-level=10", "compression-level", "the default is used"},
		{"avro", "batchSize=5", "batchSize", "did you mean batch-size"},
		{"avro", "maxIoWorkers=4", "maxIoWorkers", "no effect"},
		{"avro", "Protocol=binary", "Protocol", "no effect"},
		{"avro", "hosts=h1 b:2", "hosts", "only the first"},
		{"avro", "ssl=true\ntrust-all-certs=true", "trust-all-certs", "anyone on the network path"},
		{"avro", "ssl=false\ntruststore=/left/over", "truststore", "no effect"},
		{"thrift", "compression-type=deflate", "compression-type", "no effect"},
		{"thrift", "connection-reset-interval=60", "connection-reset-interval", "old spelling"},
	} {
		r := newRig(t, tc.kind).open("hostname=a\nport=1", tc.settings)
		require.Equal(t, []string{tc.key}, r.warnedKeys(), tc.settings)
		require.Contains(t, r.warnings[0].Message, tc.message)
		require.Equal(t, defaultBatchSize, r.BatchSize())
		require.Empty(t, r.log.String())
	}
}

func TestAShortTimeoutWithAUnitIsObeyed(t *testing.T) {
	srv := testserver.New(t)
	srv.Inject(testserver.Hang)
	r := newRig(t, "thrift").open(addressOf(srv), "request-timeout=20ms")
	require.Empty(t, r.warnings)
	require.ErrorContains(t, r.write("a"), "20ms")
}

func TestGlobalTLSPropertiesFillIn(t *testing.T) {
	ca := testcert.NewCA()
	srv := testserver.New(t, testserver.WithTLSConfig(ca.ServerConfig(ca.Server())))
	good, err := ca.WriteTruststore(t.TempDir(), testcert.JKS)
	require.NoError(t, err)
	withGlobal := func(truststore string) *rig {
		r := newRig(t, "avro")
		r.setup.Defines = map[string]string{"javax.net.ssl.trustStore": truststore, "javax.net.ssl.trustStorePassword": testcert.Password}
		return r
	}
	require.NoError(t, withGlobal(good).open(addressOf(srv), "ssl=true").write("a"))
	require.NoError(t, withGlobal("/missing").open(addressOf(srv), "ssl=true", set("truststore", good)).write("b"))
	require.NoError(t, withGlobal("/missing").check(addressOf(srv)), "unused without ssl")
	require.NoError(t, withGlobal("").check(addressOf(srv), "ssl=true"), "a password without a store")
	require.ErrorContains(t, withGlobal("/missing").check(addressOf(srv), "ssl=true"), "-Djavax.net.ssl.trustStore")
}

func TestRejectedBatchesShrinkAndGrowBack(t *testing.T) {
	srv := testserver.New(t)
	r := newRig(t, "avro").open(addressOf(srv), "batch-size=4")
	fullBatch := func() error { return r.write(slices.Repeat([]string{"e"}, r.BatchSize())...) }
	srv.Inject(testserver.Reject)
	for range 12 {
		requireFailure(t, fullBatch())
	}
	require.Equal(t, []int{4, 4, 4, 2, 2, 2, 1, 1, 1, 1, 1, 1}, srv.Calls())
	require.Contains(t, r.log.String(), "transactionCapacity")
	require.Equal(t, []string{"the next agent rejects even a single event"}, r.conditions())
	srv.Clear()
	for range 200 {
		require.NoError(t, fullBatch())
	}
	require.Equal(t, 4, r.BatchSize())
	require.Empty(t, r.conditions())
}

func TestABatchThatTimesOutIsHalvedAtOnce(t *testing.T) {
	srv := testserver.New(t)
	srv.Inject(testserver.Hang)
	r := newRig(t, "avro").open(addressOf(srv), "request-timeout=20ms")
	require.ErrorIs(t, r.write("a", "b", "c", "d"), os.ErrDeadlineExceeded)
	require.Equal(t, 2, r.BatchSize())
}

func TestABatchIsSplitToFitTheNextAgentsLargestRequest(t *testing.T) {
	for _, typeName := range []string{"avro", "thrift"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := &rpcserver.Server{
			Handler: rpcserver.HandlerFunc(func(context.Context, []event.Event) error { return nil }),
			Limits:  rpcserver.Limits{CallBytes: 1 << 20}, Logger: slog.New(slog.DiscardHandler),
		}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })

		r := newRig(t, typeName).open("hosts=" + listener.Addr().String())
		require.NoError(t, r.write(slices.Repeat([]string{strings.Repeat("x", 50<<10)}, 100)...), typeName)
		requireRefusalByDestination(t, 1, r.write("a", strings.Repeat("x", 2_000_000), "b"))
		require.EqualValues(t, 102, server.Stats().Events)
	}
}

func TestAForbiddenSinkKeepsItsEventsAndItsBatchSize(t *testing.T) {
	srv := testserver.New(t)
	srv.Inject(testserver.Forbid)
	r := newRig(t, "avro").open(addressOf(srv))
	for range 5 {
		err := r.write("a", "b")
		requireFailure(t, err)
		require.ErrorIs(t, err, rpcclient.ErrForbidden)
	}
	require.Equal(t, defaultBatchSize, r.BatchSize())
}

func TestASinkTakesLargerBatchesUnlessTheirSizeIsSet(t *testing.T) {
	for setting, want := range map[string]int{"": 1000, "batch-size=100": 100} {
		synctest.Test(t, func(t *testing.T) {
			network := new(testserver.Network)
			srv := testserver.New(t, testserver.WithNetwork(network), testserver.WithBatchLimit(1000))
			r := newRig(t, "thrift")
			require.NoError(t, r.check(addressOf(srv), setting))
			s := r.Sink.(*rpc)
			s.options = append(s.options, rpcclient.WithDialer(network.Dial))
			require.NoError(t, r.Open(t.Context()))
			for range 6 {
				require.NoError(t, r.write(slices.Repeat([]string{"e"}, r.BatchSize())...))
			}
			require.Equal(t, want, slices.Max(srv.Calls()))
			require.NoError(t, r.Close(t.Context()))
		})
	}
}

func TestAStopLetsACallInFlightFinish(t *testing.T) {
	ctx, stop := stopping(t)
	srv := testserver.New(t, testserver.WithHandler(rpcserver.HandlerFunc(func(context.Context, []event.Event) error {
		stop(time.Hour)
		return nil
	})))
	require.NoError(t, newRig(t, "avro").open(addressOf(srv)).writeBatch(ctx, []event.Event{event.NewText("a", nil)}))
}

type panickyResolver struct{}

func (panickyResolver) LookupHost(context.Context, string) ([]string, error) { panic("in the client") }

func TestAPanicOnAClientsGoroutineIsSurvivedByARestart(t *testing.T) {
	for prefix, option := range map[string]rpcclient.Option{
		"":        rpcclient.WithDialer(func(context.Context, string, string) (net.Conn, error) { panic("in the client") }),
		"dns:///": rpcclient.WithResolver(panickyResolver{}),
	} {
		srv, r := testserver.New(t), newRig(t, "avro")
		_, port, err := net.SplitHostPort(srv.Addr())
		require.NoError(t, err)
		require.NoError(t, r.check("client.type=default_failover", "hosts="+prefix+"localhost:"+port))
		ctx, stop := stopping(t)
		var panicked atomic.Pointer[component.PanicError]
		r.setup.Goroutines.OnPanic(func(err *component.PanicError) {
			panicked.Store(err)
			stop(0)
		})
		s := r.Sink.(*rpc)
		healthy := s.options
		s.options = append(slices.Clip(healthy), option)
		require.NoError(t, r.Open(t.Context()))
		requireFailure(t, r.writeBatch(ctx, []event.Event{event.NewText("a", nil)}))
		require.Equal(t, "in the client", panicked.Load().Value)

		s.options = healthy
		require.NoError(t, errors.Join(r.Close(t.Context()), r.Open(t.Context()), r.write("a"), r.Close(t.Context())))
		require.Equal(t, []string{"a"}, bodiesAt(srv))
	}
}

func TestStoredEventsAreNotMistakenForEqualOnesLongAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heartbeat := []event.Event{event.NewText("alive", nil)}
		r := newRig(t, "avro")
		require.NoError(t, r.check("hostname=127.0.0.1", "port=4141"))
		stored := &r.Sink.(*rpc).stored
		stored.Add(heartbeat, 0)
		time.Sleep(storedLifetime + time.Second)
		_, rest := stored.Take(heartbeat)
		require.Equal(t, heartbeat, rest)
	})
}

func TestAHostThatIsDownIsAConditionUntilItIsBack(t *testing.T) {
	first, spare := testserver.New(t), testserver.New(t)
	first.Stop()
	r := newRig(t, "avro").open("client.type=default_failover", "hosts="+first.Addr()+" "+spare.Addr())
	require.NoError(t, r.write("a"))
	require.Equal(t, []string{"1 of 2 hosts down"}, r.conditions())
	require.ErrorContains(t, r.setup.Health.Conditions()[0].Err, first.Addr())
	require.NoError(t, first.Start())
	require.Eventually(t, func() bool { return len(r.conditions()) == 0 }, time.Minute, 10*time.Millisecond)
}

func TestAnOutageLeavesTheBatchSizeAlone(t *testing.T) {
	srv := testserver.New(t)
	srv.Stop()
	r := newRig(t, "avro").open(addressOf(srv))
	for range 5 {
		requireFailure(t, r.write("a", "b"))
	}
	require.Equal(t, defaultBatchSize, r.BatchSize())
	require.Positive(t, r.count("ConnectionFailedCount"))
	require.Contains(t, r.log.String(), "level=WARN")
	require.Empty(t, r.conditions(), "the agent reports the failure")
	require.NoError(t, srv.Start())
	require.NoError(t, r.write("a", "b"))
}

func TestOversizedEventsAreRefusedAndTheRestStoredOnce(t *testing.T) {
	srv := testserver.New(t)
	r := newRig(t, "avro").open(addressOf(srv), "max-event-size=4", "batch-size=2")
	batch := []string{"a", "too large", "b", "also too large", "c"}
	srv.InjectNext(1, testserver.Fault{})
	srv.InjectNext(2, testserver.Reject)
	requireFailure(t, r.write(batch...))
	requireFailure(t, r.write(batch...))
	require.Equal(t, []string{"a", "b"}, bodiesAt(srv))

	requireRefusal(t, 1, r.write(batch...))
	requireRefusal(t, 0, r.write("too large"))
	require.NoError(t, r.write("a"))
	require.Equal(t, []string{"a", "b", "c", "a"}, bodiesAt(srv))
}

func TestAnEventWithTooManyHeadersIsRefusedByTheNextAgent(t *testing.T) {
	crowded := event.NewText("crowded", nil)
	for i := range 5000 {
		crowded.Headers = append(crowded.Headers, event.Header{Key: strconv.Itoa(i)})
	}
	for _, typeName := range []string{"avro", "thrift"} {
		srv := testserver.New(t)
		r := newRig(t, typeName).open(addressOf(srv))
		batch := []event.Event{event.NewText("a", nil), crowded, crowded, event.NewText("b", nil), crowded}
		requireRefusalByDestination(t, 1, r.writeBatch(t.Context(), batch))
		require.Equal(t, []string{"a", "b"}, bodiesAt(srv))
	}
}

func TestTheStoredPartOfAFailedBatchIsNotSentAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		retries [][]string
		want    string
	}{
		"same batch":     {[][]string{{"a", "b", "c"}}, "abc"},
		"smaller ones":   {[][]string{{"a"}, {"b", "c"}}, "abc"},
		"other events":   {[][]string{{"x"}, {"a"}}, "abxa"},
		"behind another": {[][]string{{"x", "a", "b", "c"}}, "abxc"},
		"only once each": {[][]string{{"a", "b"}, {"a", "b"}}, "abab"},
	} {
		t.Run(name, func(t *testing.T) {
			srv := testserver.New(t)
			// The client splits what is over its batch size as it does what is over 8 MiB.
			r := newRig(t, "avro").open(addressOf(srv), "batch-size=2")
			srv.InjectNext(1, testserver.Delay(0))
			srv.InjectNext(2, testserver.Reject)
			requireFailure(t, r.write("a", "b", "c"))
			requireFailure(t, r.write("a", "b", "c"))
			for _, batch := range tc.retries {
				require.NoError(t, r.write(batch...))
			}
			require.Equal(t, tc.want, strings.Join(bodiesAt(srv), ""))
		})
	}
}

func TestAFailedRetryOfSomeStoredEventsForgetsNoOthers(t *testing.T) {
	srv := testserver.New(t)
	r := newRig(t, "avro").open(addressOf(srv), "batch-size=2")
	srv.InjectNext(1, testserver.Delay(0))
	srv.InjectNext(2, testserver.Reject)
	requireFailure(t, r.write("a", "b", "c"))
	requireFailure(t, r.write("x", "a")) // another sink has rolled x back
	require.NoError(t, r.write("x", "a", "b", "c"))
	require.Equal(t, []string{"a", "b", "x", "c"}, bodiesAt(srv))
}

func TestASinkFailsOverAmongItsHosts(t *testing.T) {
	full := testserver.New(t, testserver.WithHandler(rpcserver.HandlerFunc(func(context.Context, []event.Event) error {
		return rpcserver.ErrBusy
	})))
	spare := testserver.New(t)
	r := newRig(t, "thrift").open(addressOf(full), "client.type=default_failover", "hosts=h1 h2", "hosts.h2="+spare.Addr())
	require.NoError(t, r.write("a"))
	require.Equal(t, []string{"a"}, bodiesAt(spare))
}

func TestTheNameIsLookedUpForEachConnection(t *testing.T) {
	first, second := testserver.New(t), testserver.New(t)
	var address atomic.Pointer[string]
	r := newRig(t, "avro")
	require.NoError(t, r.check("hostname=collector.test", "port=4545"))
	s := r.Sink.(*rpc)
	s.options = append(s.options, rpcclient.WithDialer(func(ctx context.Context, network, name string) (net.Conn, error) {
		if name != "collector.test:4545" || address.Load() == nil {
			return nil, errors.New("no such host")
		}
		return new(net.Dialer).DialContext(ctx, network, *address.Load())
	}))
	require.NoError(t, r.Open(t.Context()))
	defer func() { require.NoError(t, r.Close(context.Background())) }()

	requireFailure(t, r.write("a"))
	address.Store(new(first.Addr()))
	require.NoError(t, r.write("a"))
	address.Store(new(second.Addr()))
	first.Stop()
	require.NoError(t, r.write("b"))
	require.Equal(t, [][]string{{"a"}, {"b"}}, [][]string{bodiesAt(first), bodiesAt(second)})
}
