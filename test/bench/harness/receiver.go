package harness

import (
	"context"
	"net"
	"sync"

	"example.com/millrace/event"
	"example.com/millrace/rpcserver"
)

// A Receiver is an RPC server in this process that counts events and discards them.
type Receiver struct {
	rpcserver.Server
	Addrs []string
}

// StartReceiver starts a receiver that listens on the given number of ports.
func (h *Harness) StartReceiver(ports int) (*Receiver, error) {
	r := &Receiver{Server: rpcserver.Server{
		Handler: rpcserver.HandlerFunc(func(context.Context, []event.Event) error { return nil }), ReuseEvents: true,
		Limits: rpcserver.Limits{BatchEvents: rpcserver.DefaultBatchEvents},
	}}
	var serving sync.WaitGroup
	h.Cleanup(func() {
		_ = r.Close() // the counts have been checked by now
		serving.Wait()
	})
	for range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		r.Addrs = append(r.Addrs, listener.Addr().String())
		serving.Go(func() { _ = r.Serve(listener) }) // if it fails, so does the sender
	}
	return r, nil
}

// SinkKeys returns the keys of an Avro or Thrift sink that sends to the receiver.
func (r *Receiver) SinkKeys() map[string]string {
	host, port, _ := net.SplitHostPort(r.Addrs[0])
	return map[string]string{"hostname": host, "port": port}
}
