//go:build interop

package interop_test

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/hadoop"
	"example.com/millrace/agent/test/internal/kdc"
	"example.com/millrace/internal/testlog"
)

// startSecureSite also returns the sink's keys for logging in.
func startSecureSite(t *testing.T, settings map[string]string) (s *faultSite, realm *kdc.KDC, login []string) {
	t.Helper()
	realm, err := kdc.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(realm.Close)
	principal, err := realm.Add(t.Context(), "flume")
	require.NoError(t, err)
	s = startFaultSite(t, hadoop.Options{KDC: realm, Settings: settings})
	s.args = append(s.args, realm.Option())
	return s, realm, []string{"kerberosPrincipal = " + principal.Name, "kerberosKeytab = " + principal.Keytab}
}

func TestHDFSAuthenticationOnly(t *testing.T) {
	s, _, login := startSecureSite(t, nil)
	t.Run("IsPlainText", func(t *testing.T) { assert.Contains(t, s.requestsOfAWrite(t, login), "FlumeData") })
	t.Run("IsRefusedIfPrivacyIsAskedFor", func(t *testing.T) {
		const refusal = `offers only the protection "authentication"`
		l := s.withSite(t, `<property name="hadoop.rpc.protection" value="privacy"/>`).startAgent(t, login...)
		l.send(3)
		l.awaitLog(refusal)
		finished, inUse := l.files()
		assert.Empty(t, append(finished, inUse...))
		out, err := l.probe()
		assert.Error(t, err)
		assert.Contains(t, out, refusal)
	})
}

func TestHDFSIntegrity(t *testing.T) {
	s, _, login := startSecureSite(t, map[string]string{"hadoop.rpc.protection": "authentication,integrity"})
	// Of a list, the DataNodes need offer only one.
	s = s.withSite(t, `<property name="dfs.data.transfer.protection" value="privacy,authentication"/>`)
	requests := s.requestsOfAWrite(t, login)
	const signedToken = "\x05\x04\x00\xff"
	assert.GreaterOrEqual(t, strings.Count(requests, signedToken), strings.Count(requests, "ClientProtocol"))
}

// requestsOfAWrite writes events through a relay, and returns all that the NameNode was sent.
func (s *faultSite) requestsOfAWrite(t *testing.T, sinkKeys []string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var requests testlog.Buffer
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { relayTo(s.NameNodes[0], client, &requests) })
		}
	})
	defer listener.Close()

	_, port, err := net.SplitHostPort(listener.Addr().String())
	require.NoError(t, err)
	l := s.startAgent(t, append([]string{"path = hdfs://localhost:" + port + "/" + t.Name() + "/%{bucket}"}, sinkKeys...)...)
	l.deliver(30)
	l.stop()
	require.Zero(t, l.verify())
	require.NoError(t, listener.Close())
	relays.Wait()
	return requests.String()
}

func relayTo(address string, client net.Conn, record io.Writer) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go io.Copy(client, server) //nolint:errcheck // it ends when either is closed
	_, _ = io.Copy(server, io.TeeReader(client, record))
}
