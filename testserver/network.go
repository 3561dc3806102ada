package testserver

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
)

// A Network connects clients and servers in memory. Waiting on its connections,
// unlike waiting on sockets, lets the clock of [testing/synctest] advance. Give
// it to each server with [WithNetwork], and give its Dial method to the client
// with rpcclient.WithDialer. The zero Network is ready to use.
type Network struct {
	mu        sync.Mutex
	listeners map[string]*listener // by address, including those now closed
}

// Dial connects to the server at address. It is refused if none is running.
func (n *Network) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	l := n.listeners[address]
	n.mu.Unlock()
	cause := error(syscall.ECONNREFUSED)
	if l != nil {
		client, server := bufferedPipe()
		select {
		case l.accepted <- server:
			return client, nil
		case <-l.closed:
		case <-ctx.Done():
			cause = ctx.Err()
		}
		client.Close()
		server.Close()
	}
	return nil, &net.OpError{Op: "dial", Net: network, Err: cause}
}

func (n *Network) listen(_, address string) (net.Listener, error) {
	const firstPort = 41414
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr.Port() == 0 {
		addr = netip.AddrPortFrom(addr.Addr(), uint16(firstPort+len(n.listeners)))
	}
	if n.listeners == nil {
		n.listeners = map[string]*listener{}
	}
	l := &listener{addr: net.TCPAddrFromAddrPort(addr), accepted: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners[addr.String()] = l
	return l, nil
}

type listener struct {
	addr      net.Addr
	accepted  chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }

// bufferedPipe is [net.Pipe] with a buffer in each direction, as a socket has.
// Without it, TLS deadlocks when both ends write at once.
func bufferedPipe() (net.Conn, net.Conn) {
	left, leftInner := net.Pipe()
	right, rightInner := net.Pipe()
	relay := func(dst, src net.Conn) { // ends when either outer end is closed
		_, _ = io.Copy(dst, src)
		dst.Close()
		src.Close()
	}
	go relay(leftInner, rightInner)
	go relay(rightInner, leftInner)
	return left, right
}
