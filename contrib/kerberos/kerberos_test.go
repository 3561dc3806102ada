package kerberos_test

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos"
	"example.com/millrace/contrib/kerberos/internal/fakekdc"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type props = rpcclient.Properties

// A realm is a KDC, and a server whose principal is flume/collector.example.com.
type realm struct {
	*fakekdc.KDC
	t       *testing.T
	addr    string
	senders chan string // the identity of each call
}

func newRealm(t *testing.T) *realm {
	t.Helper()
	r := &realm{KDC: fakekdc.Start("shop", "flume/collector.example.com", "hive/collector.example.com"), t: t, senders: make(chan string, 16)}
	t.Cleanup(r.Close)
	t.Setenv("KRB5_CONFIG", r.Conf)
	authenticator, err := kerberos.NewServerAuthenticator(kerberos.Config{Principal: "flume/collector.example.com", Keytab: r.Keytab})
	require.NoError(t, err)
	server := &rpcserver.Server{
		Authenticator: authenticator, Logger: slog.New(slog.DiscardHandler),
		Handler: rpcserver.HandlerFunc(func(ctx context.Context, _ []event.Event) error {
			peer, _ := rpcserver.PeerFromContext(ctx)
			r.senders <- peer.Identity
			return nil
		}),
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go server.Serve(listener) //nolint:errcheck // always ErrServerClosed
	t.Cleanup(func() { require.NoError(t, server.Shutdown(context.Background())) })
	r.addr = listener.Addr().String()
	return r
}

// client returns one that makes a new connection to r.addr for each call.
func (r *realm) client(changes props) rpcclient.RpcClient {
	r.t.Helper()
	all := props{
		"hosts": "Collector.example.com:4141", "reset-connection-interval": "1ns",
		"client-principal": "shop", "client-keytab": r.Keytab, "server-principal": "flume/_HOST",
	}
	maps.Copy(all, changes)
	client, err := kerberos.NewClient(all, rpcclient.WithLogger(slog.New(slog.DiscardHandler)),
		rpcclient.WithDialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, r.addr)
		}))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, client.Close()) })
	return client
}

func (r *realm) send(client rpcclient.RpcClient) error {
	return client.Append(r.t.Context(), event.NewText("hello", nil))
}

func TestOneTicketServesEveryConnection(t *testing.T) {
	r := newRealm(t)
	client := r.client(nil)
	for range 3 {
		require.NoError(t, r.send(client))
		require.Equal(t, "shop@EXAMPLE.COM", <-r.senders)
	}
	require.EqualValues(t, 1, r.Issued.Load())
}

func TestAClientThatDoesNotMatchIsToldWhy(t *testing.T) {
	r := newRealm(t)
	for want, changes := range map[string]props{
		"but the server is flume/collector.example.com@EXAMPLE.COM": {"server-principal": "hive/_HOST"},
		"no Kerberos ticket for nobody/collector.example.com":       {"server-principal": "nobody/_HOST"},
		"cannot be replaced with the IP address 192.0.2.1":          {"hosts": "192.0.2.1:4141"},
		"set kerberos = true": {"kerberos": "false", "transport": "thrift"},
	} {
		require.ErrorContains(t, r.send(r.client(changes)), want)
	}
	require.Empty(t, r.senders)
}

func TestAServerWithoutKerberosGetsNoEvents(t *testing.T) {
	r, plain := newRealm(t), testserver.New(t)
	r.addr = plain.Addr()
	require.ErrorContains(t, r.send(r.client(nil)), "kerberos = true")
	require.Empty(t, plain.Events())
}

func TestChangedKeysTakeEffectWithoutARestart(t *testing.T) {
	r := newRealm(t)
	client := r.client(nil)
	require.NoError(t, r.send(client))
	r.ChangeKeys()
	_ = r.send(client) // refused, if it makes a new connection with the old ticket
	require.NoError(t, r.send(r.client(nil)))
	require.NoError(t, r.send(client))
}

func TestAClientIsNotToldWhereTheServersKeytabIs(t *testing.T) {
	r := newRealm(t)
	own := filepath.Join(t.TempDir(), "shop.keytab")
	require.NoError(t, os.Rename(r.Keytab, own))
	err := r.send(r.client(props{"client-keytab": own}))
	require.ErrorContains(t, err, "the server cannot use its keytab")
	require.NotContains(t, err.Error(), r.Keytab)
}

func TestAWrongSettingIsNamedByItsKey(t *testing.T) {
	r := newRealm(t)
	for _, tc := range []struct{ key, value, blamed string }{
		{"client-principal", "", "client-principal"},
		{"client-principal", "stranger", "client-keytab"},
		{"client-keytab", r.Conf, "client-keytab"},
		{"server-principal", "", "server-principal"},
		{"kerberos", "yes", "kerberos"},
		{"transport", "avro", "kerberos"},
	} {
		all := props{"hosts": r.addr, "client-principal": "shop", "client-keytab": r.Keytab, "server-principal": "flume/a"}
		all[tc.key] = tc.value
		_, err := kerberos.NewClient(all)
		var wrong *config.ConfigError
		require.ErrorAs(t, err, &wrong, tc)
		require.Equal(t, tc.blamed, wrong.Key, tc)
	}
}
