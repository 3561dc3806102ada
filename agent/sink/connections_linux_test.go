package sink

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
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

func TestAPanicInTheHTTPTimeoutWatcherIsSurvivedByARestart(t *testing.T) {
	r := newRig(t, "http").open("requestTimeout=50", "endpoint="+serve(t, http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if body, _ := io.ReadAll(request.Body); string(body) == "hang" {
			<-request.Context().Done()
		}
	})))
	// With no TCP connection to ask for its idle time, the watcher panics.
	sink := r.Sink.(*httpSink)
	transport := sink.client.Transport.(*http.Transport)
	dial := transport.DialContext
	broken := transport.Clone()
	broken.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return &httpConn{Conn: conn}, err
	}
	sink.client.Transport = broken

	ctx, stop := stopping(t)
	panics := make(chan *component.PanicError, 1)
	r.setup.Goroutines.OnPanic(func(err *component.PanicError) {
		panics <- err
		stop(0) // as the agent does
	})
	requireFailure(t, r.writeBatch(ctx, []event.Event{event.NewText("hang", nil)}))
	require.Contains(t, string((<-panics).Stack), "watchProgress")

	require.NoError(t, r.Close(t.Context()))
	sink.client.Transport, sink.requestTimeout = transport, time.Minute
	require.NoError(t, r.Open(t.Context()))
	require.NoError(t, r.write("a"))
}
