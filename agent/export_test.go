package agent

import (
	"context"
	"net"
	"os"
	"sync"

	"example.com/millrace/agent/internal/control"
)

// UseNetwork makes n carry the commands.
func UseNetwork(n *PipeNetwork) { control.Listen, control.Dial = n.Listen, n.Dial }

// A PipeNetwork has its sockets in memory, since a real one would stall synctest's clock.
type PipeNetwork struct{ listeners sync.Map }

type pipeListener struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
}

func (n *PipeNetwork) Listen(path string) (net.Listener, error) {
	l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners.Store(path, l)
	return l, os.WriteFile(path, nil, 0o600)
}

func (n *PipeNetwork) Dial(_ context.Context, path string) (net.Conn, error) {
	found, ok := n.listeners.Load(path)
	if !ok {
		return nil, os.ErrNotExist
	}
	client, server := net.Pipe()
	select {
	case found.(*pipeListener).conns <- server:
		return client, nil
	case <-found.(*pipeListener).closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}
