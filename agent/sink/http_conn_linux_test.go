package sink

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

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
