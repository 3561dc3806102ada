package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/event"
	"example.com/millrace/rpcserver"
)

// An arrival follows a load beyond the sink. The clocks run during await, and not during check.
type arrival struct {
	await func(context.Context, *flow, load) error
	check func(*flow, load) error
}

var atReceiver = arrival{
	await: func(ctx context.Context, f *flow, given load) error {
		return agentproc.Poll(ctx, func() (bool, error) { return f.receiver.events.Load() >= given.puts, nil })
	},
	check: func(f *flow, given load) error { return checkCounts(given.puts, f.receiver.events.Load()) },
}

// inFile wants the sink's one file to grow by more than any codec would leave of the load.
// It syncs too, or what Java wrote would go to disk in the next contender's time.
var inFile = arrival{check: func(f *flow, given load) error {
	const leastEventSize = 10
	paths, _ := filepath.Glob(filepath.Join(f.dir, "out", "*"))
	if len(paths) != 1 {
		return fmt.Errorf("the sink has %d files", len(paths))
	}
	file, err := os.Open(paths[0])
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if grown := size - f.fileSize; err == nil && grown < given.puts*leastEventSize {
		return fmt.Errorf("the sink wrote %d bytes for %d events", grown, given.puts)
	}
	f.fileSize = size
	return errors.Join(err, file.Sync())
}}

// A receiver counts what sinks send it, by RPC or HTTP.
type receiver struct {
	rpcPort, httpPort string
	events            atomic.Int64
	close             func()
}

func startReceiver() (*receiver, error) {
	rpcListener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	httpListener, err := net.Listen("tcp", anyPort)
	if err != nil {
		rpcListener.Close()
		return nil, err
	}
	portOf := func(l net.Listener) string { return strconv.Itoa(l.Addr().(*net.TCPAddr).Port) }
	r := &receiver{rpcPort: portOf(rpcListener), httpPort: portOf(httpListener)}
	rpc := &rpcserver.Server{Handler: rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		r.events.Add(int64(len(events)))
		return nil
	})}
	web := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if n, _ := io.Copy(io.Discard, req.Body); n > 0 {
			r.events.Add(1)
		}
	})}
	// A server that fails shows as events that do not arrive.
	var serving sync.WaitGroup
	serving.Go(func() { _ = rpc.Serve(rpcListener) })
	serving.Go(func() { _ = web.Serve(httpListener) })
	r.close = func() {
		_, _ = rpc.Shutdown(context.Background()), web.Close()
		serving.Wait()
	}
	return r, nil
}
