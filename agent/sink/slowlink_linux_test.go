//go:build flood

package sink

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
	"example.com/millrace/testserver"
)

// slowLink relays one connection to address at 640 KiB a second.
func slowLink(t *testing.T, address string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	out, err := net.Dial("tcp", address)
	require.NoError(t, err)
	var relay sync.WaitGroup
	relay.Go(func() {
		defer out.Close()
		in, err := listener.Accept()
		if err != nil {
			return
		}
		defer in.Close()
		_ = in.(*net.TCPConn).SetReadBuffer(64 << 10) // the sender cannot see this buffer drain
		relay.Go(func() { _, _ = io.Copy(in, out) })
		for range time.Tick(25 * time.Millisecond) {
			if _, err := io.CopyN(out, in, 16<<10); err != nil {
				return
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relay.Wait()
	})
	return listener.Addr().String()
}

// Each event takes twice the timeout to cross the link.
func TestProgressOnASlowLinkIsNotATimeout(t *testing.T) {
	body := strings.Repeat("x", 2<<20)
	t.Run("http", func(t *testing.T) {
		t.Parallel()
		var e endpoint
		link := slowLink(t, strings.TrimPrefix(serve(t, &e), "http://"))
		require.NoError(t, newRig(t, "http").open("endpoint=http://"+link, "requestTimeout=1500").write(body))
		require.Len(t, e.seen(), 1)
	})
	t.Run("thrift", func(t *testing.T) {
		t.Parallel()
		srv := testserver.New(t)
		require.NoError(t, newRig(t, "thrift").open("hosts="+slowLink(t, srv.Addr()), "request-timeout=1500").write(body))
		require.Len(t, srv.Events(), 1)
	})
	t.Run("avro with TLS", func(t *testing.T) {
		t.Parallel()
		ca := testcert.NewCA()
		srv := testserver.New(t, testserver.WithTLSConfig(ca.ServerConfig(ca.Server())))
		r := newRig(t, "avro").open("hosts="+slowLink(t, srv.Addr()), "request-timeout=1500", "ssl=true", "trust-all-certs=true")
		require.NoError(t, r.write(body))
		require.Len(t, srv.Events(), 1)
	})
}
