package source

import (
	"context"
	"errors"
	"net"
	"sync"

	"example.com/millrace/agent/component"
)

// A sessionListener is a [tcpListener], perhaps with settings of its own.
type sessionListener interface {
	net.Listener
	acceptOnlyBacklog()
}

// serveSessions calls serve, on a goroutine of its own, for each connection to
// one of the listeners. Once ctx ends or a listener fails, it waits for the
// connections to end, and returns.
func serveSessions[L sessionListener](ctx context.Context, p *tcpPort, out component.Output, listeners []L, serve func(L, *session)) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	reading, stopReading := component.Outlive(running, readGrace)
	defer stopReading()
	putting, stopPutting := component.Outlive(running, putGrace)
	defer stopPutting()
	responding, stopResponding := component.Outlive(running, respondGrace)
	defer stopResponding()

	var buffers bufferPool
	var all sync.WaitGroup
	accept := func(l L) error {
		defer stop()
		defer l.Close()
		defer afterDone(running, p.goroutines, l.acceptOnlyBacklog)()
		for {
			if running.Err() != nil && reading.Err() == nil {
				l.acceptOnlyBacklog() // extends the deadline
			}
			socket, err := l.Accept()
			if err != nil {
				if running.Err() != nil {
					return nil
				}
				return err
			}
			p.goroutines.Go(&all, func() {
				defer socket.Close()
				defer afterDone(responding, p.goroutines, func() { socket.Close() })()
				s := &session{conn: socket, out: out, buffers: &buffers, running: running, reading: reading, putting: putting}
				if p.tls != nil && !s.startTLS(p) {
					return
				}
				defer s.conn.Close()
				defer afterDone(running, p.goroutines, func() { s.readWithin(finalReadWait) })()
				serve(l, s)
			})
		}
	}
	failures := make([]error, len(listeners))
	for i, l := range listeners {
		p.goroutines.Go(&all, func() { failures[i] = accept(l) })
	}
	all.Wait()
	return errors.Join(failures...)
}
