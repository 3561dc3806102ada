package tlsconfig_test

import (
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/tlsconfig"
	"example.com/millrace/internal/testcert"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type props = config.Properties

var quiet = slog.New(slog.DiscardHandler)

func newLog() (*slog.Logger, *strings.Builder) {
	text := new(strings.Builder)
	return slog.New(slog.NewTextHandler(text, nil)), text
}

// settings binds p, with ssl on unless p says otherwise.
func settings(t *testing.T, p props) *tlsconfig.Settings {
	t.Helper()
	all := props{"ssl": "true"}
	maps.Copy(all, p)
	s := new(tlsconfig.Settings)
	warnings, err := config.Bind(all, s.Keys())
	require.NoError(t, err)
	require.Empty(t, warnings)
	return s
}

func client(t *testing.T, p props) *tls.Config {
	t.Helper()
	current, err := settings(t, p).Client(quiet)
	require.NoError(t, err)
	return current()
}

func server(t *testing.T, p props) *tls.Config {
	t.Helper()
	cfg, err := settings(t, p).Server(quiet)
	require.NoError(t, err)
	return cfg
}

func keystore(t *testing.T, dir string, id testcert.Identity, format testcert.Format) string {
	t.Helper()
	path, err := id.WriteKeystore(dir, format)
	require.NoError(t, err)
	return path
}

func truststore(t *testing.T, dir string, ca *testcert.CA, format testcert.Format) string {
	t.Helper()
	path, err := ca.WriteTruststore(dir, format)
	require.NoError(t, err)
	return path
}

// An outcome is what each side saw of a handshake and the first byte after it.
type outcome struct {
	state                tls.ConnectionState
	clientErr, serverErr error
}

func connect(t *testing.T, clientCfg, serverCfg *tls.Config) (o outcome) {
	t.Helper()
	clientCfg = clientCfg.Clone()
	if clientCfg.ServerName == "" {
		clientCfg.ServerName = "127.0.0.1"
	}
	near, far := socketPair(t)
	var wg sync.WaitGroup
	wg.Go(func() { _, o.serverErr = tls.Server(far, serverCfg).Write([]byte{1}) })
	conn := tls.Client(near, clientCfg)
	_, o.clientErr = conn.Read(make([]byte, 1))
	o.state = conn.ConnectionState()
	wg.Wait()
	return o
}

func mustConnect(t *testing.T, clientCfg, serverCfg *tls.Config) tls.ConnectionState {
	t.Helper()
	o := connect(t, clientCfg, serverCfg)
	require.NoError(t, o.clientErr)
	require.NoError(t, o.serverErr)
	return o.state
}

// socketPair uses TCP, since net.Pipe would block an alert that nobody reads.
func socketPair(t *testing.T) (near, far net.Conn) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	near, err = net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	far, err = l.Accept()
	require.NoError(t, err)
	for _, conn := range []net.Conn{near, far} {
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		t.Cleanup(func() { conn.Close() })
	}
	return near, far
}

func requireFault(t *testing.T, err error, key, text string) {
	t.Helper()
	var fault *config.ConfigError
	require.ErrorAs(t, err, &fault)
	require.Equal(t, key, fault.Key, err)
	require.ErrorContains(t, err, text)
}
