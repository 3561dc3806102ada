package source

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/agent/source/internal/ipfilter"
	"example.com/millrace/config"
)

const (
	keyIPFilter      = "ipFilter"
	keyIPFilterRules = "ipFilterRules"

	lookupTimeout    = 5 * time.Second
	handshakeTimeout = 10 * time.Second
	acceptPause      = 50 * time.Millisecond
)

// A tcpPort is what the TCP sources share: the address, TLS, the IP filter and
// the limit on connections.
type tcpPort struct {
	address
	tlsKeys        tlskeys.TLS
	filter         tlskeys.Switch
	rules          ipfilter.Rules
	maxConnections int64

	tls      *tls.Config // nil without TLS, which each source applies itself
	resolver ipfilter.Resolver
	open     atomic.Int64
	refused  *atomic.Int64
	listener net.Listener // set by Open
}

func (p *tcpPort) keys(defaultBind string) []config.Key {
	return slices.Concat(p.address.keys(defaultBind), []config.Key{
		config.Int(&p.maxConnections, "max-connections", "Most connections open at once. One more is closed at once.").
			Default(10_000).Min(1),
		p.filter.Key(keyIPFilter, "Close the connections that ipFilterRules denies. It is off unless set."),
		config.Func(&p.rules, keyIPFilterRules,
			"Who may connect. A pattern may hold * and ?, and name:localhost means this host. "+
				"The first rule that matches decides, and a sender that matches none is allowed.",
			"rules such as allow:ip:10.0.*, allow:name:localhost, deny:ip:*", ipfilter.Parse).Word(),
	}, p.tlsKeys.ServerKeys())
}

func (p *tcpPort) configure(setup *component.Setup) error {
	p.address.configure(setup)
	p.resolver = net.DefaultResolver
	p.refused = setup.Counters.Counter("ConnectionRefusedCount")
	setup.Counters.Gauge("OpenConnectionCount", p.open.Load)

	var filterErr, tlsErr error
	switch {
	case p.filter == tlskeys.On && len(p.rules) == 0:
		filterErr = &config.ConfigError{Key: keyIPFilterRules, Err: config.ErrNotSet, Want: "rules, since ipFilter is true"}
	case p.filter != tlskeys.On && len(p.rules) > 0:
		filterErr = p.filter.Idle(setup, keyIPFilter, keyIPFilterRules)
		p.rules = nil
	}
	p.tls, tlsErr = p.tlsKeys.Server(setup)
	return errors.Join(filterErr, tlsErr)
}

func (p *tcpPort) isMutual() bool {
	return p.tls != nil && p.tls.ClientAuth == tls.RequireAndVerifyClientCert
}

func (p *tcpPort) Open(ctx context.Context) error {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", p.hostPort())
	if err != nil {
		return err
	}
	p.listener = gate{l, p}
	var attrs []any
	if p.tls != nil {
		attrs = []any{"tls", true, "client_certificates", p.isMutual()}
	}
	p.announce(l.Addr(), l.Addr().(*net.TCPAddr).Port, attrs...)
	return nil
}

func (p *tcpPort) Close(context.Context) error { return ignoreClosed(p.listener.Close()) }

func ignoreClosed(err error) error {
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// A gate is a listener that applies its port's limit and filter.
type gate struct {
	net.Listener
	port *tcpPort
}

func (g gate) Accept() (net.Conn, error) {
	p := g.port
	for {
		socket, err := g.Listener.Accept()
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Temporary() {
			// Descriptors have run out, and return as connections close.
			p.log.Error("cannot accept connections for now", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		if err != nil {
			return nil, err
		}
		if p.open.Load() < p.maxConnections {
			p.open.Add(1)
			c := &gatedConn{Conn: socket, port: p}
			c.ctx, c.cancel = context.WithCancel(context.Background())
			return c, nil
		}
		p.refused.Add(1)
		p.log.Warn("closed a connection over max-connections", "peer", socket.RemoteAddr().String(), "limit", p.maxConnections)
		socket.Close()
	}
}

// A gatedConn meets the filter in its first Read. That runs on the connection's
// own goroutine, so a slow name server holds up no other.
type gatedConn struct {
	net.Conn
	port     *tcpPort
	ctx      context.Context // ends on Close
	cancel   context.CancelFunc
	screened sync.Once
	closed   sync.Once
}

func (c *gatedConn) Read(b []byte) (int, error) {
	c.screened.Do(c.screen)
	return c.Conn.Read(b)
}

func (c *gatedConn) screen() {
	p := c.port
	if len(p.rules) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, lookupTimeout)
	defer cancel()
	if peer := c.RemoteAddr().(*net.TCPAddr); !p.rules.Allow(ctx, p.resolver, peer.AddrPort().Addr()) {
		p.refused.Add(1)
		p.log.Warn("closed a connection that ipFilterRules denies", "peer", peer.String())
		_ = c.Close() // the Read that follows fails either way
	}
}

// SyscallConn shows the RPC server that this is a bare socket, on which it can
// save most of its changes of deadline.
func (c *gatedConn) SyscallConn() (syscall.RawConn, error) {
	return c.Conn.(*net.TCPConn).SyscallConn()
}

// CloseWrite lets a last answer arrive although the sender is still writing.
func (c *gatedConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *gatedConn) Close() error {
	c.closed.Do(func() { c.port.open.Add(-1) })
	// Deferred, so that nothing is read on the strength of a look-up cut short.
	defer c.cancel()
	return c.Conn.Close()
}
