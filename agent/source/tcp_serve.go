package source

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"example.com/millrace/agent/component"
)

// serveSessions calls serve, on a goroutine of its own, for each connection, with the
// index of its listener. Once ctx ends or a listener fails, it waits for the connections
// to end, and returns.
func (p *tcpPort) serveSessions(ctx context.Context, out component.Output, serve func(listener int, s *session)) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	reading, stopReading := component.Outlive(running, readGrace)
	defer stopReading()
	putting, stopPutting := component.Outlive(running, putGrace)
	defer stopPutting()
	responding, stopResponding := component.Outlive(running, respondGrace)
	defer stopResponding()

	var lent atomic.Int64
	var all sync.WaitGroup
	accept := func(index int, l *tcpListener) error {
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
				s := &session{conn: socket, out: out, lent: &lent, running: running, reading: reading, putting: putting}
				if p.tls != nil && !s.startTLS(p) {
					return
				}
				defer s.conn.Close()
				defer afterDone(running, p.goroutines, func() { s.readWithin(finalReadWait) })()
				serve(index, s)
			})
		}
	}
	failures := make([]error, len(p.listeners))
	for i, l := range p.listeners {
		p.goroutines.Go(&all, func() { failures[i] = accept(i, l) })
	}
	all.Wait()
	return errors.Join(failures...)
}
