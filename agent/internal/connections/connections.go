// Package connections opens a sink's TCP connections, and counts them as Flume does.
package connections

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/rpc/link"
)

// Counts are Flume's counters of a sink's connections. An output file counts as a
// connection.
type Counts struct{ Created, Closed, Failed *atomic.Int64 }

// NewCounts returns the counts that are among a sink's counters.
func NewCounts(counters *component.Counters) Counts {
	return Counts{
		Created: counters.Counter("ConnectionCreatedCount"),
		Closed:  counters.Counter("ConnectionClosedCount"),
		Failed:  counters.Counter("ConnectionFailedCount"),
	}
}

// Dial opens a TCP connection that is counted. It is a [*Conn].
func (c Counts) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		c.Failed.Add(1)
		return nil, err
	}
	c.Created.Add(1)
	return &Conn{TCPConn: conn.(*net.TCPConn), counts: c, closed: make(chan struct{})}, nil
}

// A Conn embeds the concrete type to keep access to the socket, by which
// the RPC client notices that an idle connection has been closed.
type Conn struct {
	*net.TCPConn
	counts Counts
	closed chan struct{}
	once   sync.Once
}

var _ link.ProgressReporter = (*Conn)(nil)

// Close closes the connection, and counts that once.
func (c *Conn) Close() error {
	c.once.Do(func() {
		c.counts.Closed.Add(1)
		close(c.closed)
	})
	return c.TCPConn.Close()
}

// Closed returns a channel that Close closes.
func (c *Conn) Closed() <-chan struct{} { return c.closed }
