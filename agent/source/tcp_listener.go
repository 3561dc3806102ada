package source

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/fdbudget"
	"example.com/millrace/internal/pace"
)

const (
	conditionConnectionLimit = "connection_limit"
	conditionNoDescriptors   = "out_of_descriptors"

	acceptPause = 50 * time.Millisecond
)

// A tcpListener applies its port's limit and filter, and the descriptor budgets.
type tcpListener struct {
	*net.TCPListener
	port   *tcpPort
	shares []*fdbudget.Share // in the order in which to use them

	running context.Context // ends any wait for a file descriptor
	stop    context.CancelFunc
}

func newTCPListener(socket *net.TCPListener, p *tcpPort) *tcpListener {
	l := &tcpListener{TCPListener: socket, port: p}
	l.running, l.stop = context.WithCancel(context.Background())
	for _, budget := range p.budgets {
		l.shares = append(l.shares, budget.Join())
	}
	return l
}

func (l *tcpListener) Accept() (net.Conn, error) {
	p := l.port
	for {
		socket, err := l.AcceptTCP()
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Temporary() && !failed.Timeout() {
			l.awaitDescriptor(err)
			continue
		}
		if err != nil {
			return nil, err
		}
		if p.open.Load() >= p.maxConnections {
			l.refuse(socket)
			continue
		}
		c := &tcpConn{Conn: socket, port: p, share: l.acquire()}
		c.ctx, c.cancel = context.WithCancel(context.Background())
		p.open.Add(1)
		p.health.Clear(conditionNoDescriptors)
		return c, nil
	}
}

// acquire waits for a descriptor, while later connections wait in the kernel. It
// returns nil if the listener stops first.
func (l *tcpListener) acquire() *fdbudget.Share {
	for l.running.Err() == nil {
		for _, share := range l.shares {
			if share.TryAcquire() {
				return share
			}
		}
		l.awaitDescriptor(errors.New("the sources have used up their share of file descriptors: raise the open file limit (ulimit -n)"))
	}
	return nil
}

func (l *tcpListener) awaitDescriptor(cause error) {
	l.port.health.Raise(component.Condition{
		Kind: conditionNoDescriptors, Summary: "new connections are waiting for file descriptors", Err: cause,
		NextStep: "Raise the limit on open files: ulimit -n, or LimitNOFILE in systemd.",
	})
	pace.Sleep(l.running, acceptPause)
}

func (l *tcpListener) refuse(socket net.Conn) {
	defer socket.Close()
	p := l.port
	p.refused.Add(1)
	p.health.Raise(component.Condition{
		Kind: conditionConnectionLimit, Summary: "max-connections is reached, so new connections are closed",
		NextStep: "Raise max-connections, or find the sender that leaves connections open.",
	})
	p.reportRefusal("closed a new connection, because max-connections is reached", "peer", socket.RemoteAddr().String(), "limit", p.maxConnections)
	if p.open.Load() < p.maxConnections { // a connection may have closed just before the Raise
		p.health.Clear(conditionConnectionLimit)
	}
}

// acceptOnlyBacklog makes Accept fail once the listen backlog is empty. Senders in the
// backlog are already connected, and may have written.
func (l *tcpListener) acceptOnlyBacklog() {
	_ = l.SetDeadline(time.Now().Add(finalReadWait)) // on a closed listener, Accept fails too
	l.stop()
}

func (l *tcpListener) Close() error {
	l.stop()
	for _, share := range l.shares {
		share.Close()
	}
	return l.TCPListener.Close()
}

// A tcpConn applies the IP filter in its first Read. That runs on the connection's
// own goroutine, so a slow DNS lookup delays no other connection.
type tcpConn struct {
	net.Conn
	port     *tcpPort
	share    *fdbudget.Share // the budget that its descriptor counts against, or nil
	ctx      context.Context // ends on Close
	cancel   context.CancelFunc
	filtered sync.Once
	closed   sync.Once
}

func (c *tcpConn) Read(b []byte) (int, error) {
	c.filtered.Do(func() { c.port.goroutines.Run(c.applyFilter) })
	return c.Conn.Read(b)
}

func (c *tcpConn) applyFilter() {
	p := c.port
	if len(p.rules) == 0 {
		return
	}
	allowed := false
	defer func() {
		if !allowed { // after a panic too
			_ = c.Close() // the Read that follows fails either way
		}
	}()
	ctx, cancel := context.WithTimeout(c.ctx, lookupTimeout)
	defer cancel()
	peer := c.RemoteAddr().(*net.TCPAddr)
	allowed = p.rules.Allow(ctx, p.resolver, peer.AddrPort().Addr())
	if !allowed {
		p.refused.Add(1)
		p.log.Warn("closed a connection that ipFilterRules denies", "peer", peer.String())
	}
}

// SyscallConn tells the RPC server that this is a plain socket, so that it can
// skip most of its SetDeadline calls.
func (c *tcpConn) SyscallConn() (syscall.RawConn, error) {
	return c.Conn.(*net.TCPConn).SyscallConn()
}

// CloseWrite lets a final response arrive while the sender is still writing.
func (c *tcpConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *tcpConn) Close() error {
	c.closed.Do(func() {
		c.port.open.Add(-1)
		c.port.health.Clear(conditionConnectionLimit)
		if c.share != nil {
			c.share.Release()
		}
	})
	// Cancel after closing: a cancelled DNS lookup could make the filter allow the sender.
	defer c.cancel()
	return c.Conn.Close()
}
