package sink

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/rpc/link"
)

// connectionCounts are Flume's counters of a sink's connections. An output file
// counts as a connection.
type connectionCounts struct{ created, closed, failed *atomic.Int64 }

func newConnectionCounts(counters *component.Counters) connectionCounts {
	return connectionCounts{
		created: counters.Counter("ConnectionCreatedCount"),
		closed:  counters.Counter("ConnectionClosedCount"),
		failed:  counters.Counter("ConnectionFailedCount"),
	}
}

// dial opens a TCP connection that is counted.
func (c connectionCounts) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		c.failed.Add(1)
		return nil, err
	}
	c.created.Add(1)
	return &countedConn{TCPConn: conn.(*net.TCPConn), counts: c, closed: make(chan struct{})}, nil
}

// A countedConn embeds the concrete type to keep access to the socket, by which
// the RPC client notices that an idle connection has been closed.
type countedConn struct {
	*net.TCPConn
	counts connectionCounts
	closed chan struct{}
	once   sync.Once
}

var _ link.ProgressReporter = (*countedConn)(nil)

func (c *countedConn) Close() error {
	c.once.Do(func() {
		c.counts.closed.Add(1)
		close(c.closed)
	})
	return c.TCPConn.Close()
}
