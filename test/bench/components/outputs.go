package components

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	"example.com/millrace/agent/test/bench/harness"
)

// An output verifies what a sink has produced. Either field may be nil.
type output struct {
	received func(*receivers) int64  // counts events so far; the wait for them is timed
	check    func(*flow, load) error // is not timed
}

func (o output) count(f *flow) int64 {
	if o.received == nil {
		return 0
	}
	return o.received(f.receivers)
}

var (
	rpcOutput  = output{received: func(r *receivers) int64 { return int64(r.rpc.Stats().Events) }}
	httpOutput = output{received: func(r *receivers) int64 { return r.requests.Load() }}
)

// fileOutput checks that the sink's one file has grown by at least 10 bytes an event, which no codec gets below.
// It also syncs the file, or else Java's writes would go to disk while the next contender is measured.
var fileOutput = output{check: func(f *flow, given load) error {
	const minEventSize = 10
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
	if grown := size - f.fileSize; err == nil && grown < given.puts*minEventSize {
		return fmt.Errorf("the sink wrote %d bytes for %d events", grown, given.puts)
	}
	f.fileSize = size
	return errors.Join(err, file.Sync())
}}

// receivers count what sinks send by RPC and by HTTP.
type receivers struct {
	rpc          *harness.Receiver
	rpcPort, url string
	requests     atomic.Int64 // over HTTP, with a body
}

func startReceivers(h *harness.Harness) (*receivers, error) {
	rpc, err := h.StartReceiver(1)
	if err != nil {
		return nil, err
	}
	r := &receivers{rpc: rpc, rpcPort: rpc.SinkKeys()["port"]}
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if n, _ := io.Copy(io.Discard, req.Body); n > 0 {
			r.requests.Add(1)
		}
	}))
	h.Cleanup(web.Close)
	r.url = web.URL + "/"
	return r, nil
}
