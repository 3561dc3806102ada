package testserver_test

import (
	"context"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var hello = event.NewText("hello", map[string]string{"host": "web-1"})

func clientOf(t *testing.T, props rpcclient.Properties, opts ...rpcclient.Option) rpcclient.RpcClient {
	t.Helper()
	client, err := rpcclient.New(props, append(opts, rpcclient.WithLogger(slog.New(slog.DiscardHandler)))...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// inMemory runs test for each transport, on synctest's clock.
func inMemory(t *testing.T, test func(*testing.T, *testserver.Server, rpcclient.RpcClient), opts ...testserver.Option) {
	t.Helper()
	for _, transport := range []string{"avro", "thrift"} {
		t.Run(transport, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var network testserver.Network
				s := testserver.New(t, append(opts, testserver.WithNetwork(&network))...)
				props := s.Properties()
				props["client.type"] = transport
				test(t, s, clientOf(t, props, rpcclient.WithDialer(network.Dial)))
			})
		})
	}
}

func TestARestartKeepsTheAddressAndTheEvents(t *testing.T) {
	s := testserver.New(t)
	addr, client := s.Addr(), clientOf(t, s.Properties())
	require.NoError(t, client.Append(t.Context(), hello))
	require.Equal(t, 1, s.Connections())

	s.Stop()
	s.Stop()
	require.Zero(t, s.Connections())
	require.NoError(t, s.Start())
	require.NoError(t, s.Start())
	require.Equal(t, addr, s.Addr())
	require.NoError(t, client.Append(t.Context(), hello))
	require.Equal(t, []event.Event{hello, hello}, s.Events())
}

func TestEventsAndPropertiesAreCopies(t *testing.T) {
	inMemory(t, func(t *testing.T, s *testserver.Server, client rpcclient.RpcClient) {
		t.Helper()
		require.NoError(t, client.Append(t.Context(), hello))
		got := s.Events()[0]
		got.Body[0], got.Headers[0].Value = 'j', "changed"
		require.Equal(t, []event.Event{hello}, s.Events())
		require.Equal(t, rpcclient.Properties{"hosts": s.Addr()}, s.Properties())
	})
}

func TestWaitEndsWithEnoughEventsOrItsContext(t *testing.T) {
	inMemory(t, func(t *testing.T, s *testserver.Server, client rpcclient.RpcClient) {
		t.Helper()
		time.AfterFunc(time.Second, func() { _ = client.AppendBatch(t.Context(), []event.Event{hello, hello}) })
		events, err := s.Wait(t.Context(), 2)
		require.NoError(t, err)
		require.Len(t, events, 2)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		events, err = s.Wait(ctx, 3)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "got 2 of 3 events")
		require.Len(t, events, 2)
	})
}

func TestANetworkSeparatesItsServersAndRefusesForThoseDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network testserver.Network
		up, down := testserver.New(t, testserver.WithNetwork(&network)), testserver.New(t, testserver.WithNetwork(&network))
		down.Stop()
		_, err := network.Dial(t.Context(), "tcp", down.Addr())
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		require.NoError(t, down.Start())
		require.NoError(t, clientOf(t, up.Properties(), rpcclient.WithDialer(network.Dial)).Append(t.Context(), hello))
		require.Len(t, up.Events(), 1)
		require.Empty(t, down.Events())
	})
}

func TestPropertiesSuitTLSUntilClose(t *testing.T) {
	for name, option := range map[string]testserver.Option{"truststore": testserver.WithTLS(), "keystore": testserver.WithMutualTLS()} {
		t.Run(name, func(t *testing.T) {
			s := testserver.New(t, option, testserver.WithLogger(slog.New(slog.DiscardHandler)))
			props := s.Properties()
			require.NoError(t, clientOf(t, props).Append(t.Context(), hello))

			file := props[name]
			delete(props, name)
			if name == "truststore" {
				delete(props, "ssl")
			}
			require.Error(t, clientOf(t, props).Append(t.Context(), hello))
			s.Close()
			require.NoFileExists(t, file)
			require.Len(t, s.Events(), 1)
		})
	}
}

func TestATestCanBringItsOwnCertificates(t *testing.T) {
	ca := testcert.NewCA()
	s := testserver.New(t, testserver.WithTLSConfig(ca.ServerConfig(ca.Server())))
	require.NoError(t, clientOf(t, s.Properties(), rpcclient.WithTLSConfig(ca.ClientConfig())).Append(t.Context(), hello))
}

func TestATestsOwnHandlerDecidesAndIsLogged(t *testing.T) {
	var log strings.Builder
	picky := rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		if len(events[0].Body) == 0 {
			return syscall.EINVAL
		}
		return nil
	})
	inMemory(t, func(t *testing.T, s *testserver.Server, client rpcclient.RpcClient) {
		t.Helper()
		log.Reset()
		require.NoError(t, client.Append(t.Context(), hello))
		require.ErrorIs(t, client.Append(t.Context(), event.Event{}), rpcclient.ErrRejected)
		require.Empty(t, s.Events())
		require.Contains(t, log.String(), "the handler failed")
	}, testserver.WithHandler(picky), testserver.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
}
