package source

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/rpc/tlsconfig"
)

// A session is one sender's connection to a source that reads a stream of text.
type session struct {
	conn net.Conn // inside TLS, if the port has it
	out  component.Output
	// These end one after another when the source stops.
	running, reading, putting context.Context
}

// A sessionListener is a [tcpListener], perhaps with settings of its own.
type sessionListener interface {
	net.Listener
	acceptOnlyWaiting()
}

// serveSessions calls serve, on a goroutine of its own, for each connection to
// one of the listeners. It returns when they have all ended, after ctx has or a
// listener has failed.
func serveSessions[L sessionListener](ctx context.Context, p *tcpPort, out component.Output, listeners []L, serve func(L, session)) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	reading, stopReading := component.Outlive(running, readGrace)
	defer stopReading()
	putting, stopPutting := component.Outlive(running, putGrace)
	defer stopPutting()
	answering, stopAnswering := component.Outlive(running, answerGrace)
	defer stopAnswering()

	var all sync.WaitGroup
	accept := func(l L) error {
		defer stop()
		defer l.Close()
		defer afterDone(running, p.goroutines, l.acceptOnlyWaiting)()
		for {
			if running.Err() != nil && reading.Err() == nil {
				l.acceptOnlyWaiting() // for a further moment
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
				defer afterDone(answering, p.goroutines, func() { socket.Close() })()
				s := session{conn: socket, out: out, running: running, reading: reading, putting: putting}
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

func (s *session) startTLS(p *tcpPort) bool {
	ctx, cancel := context.WithTimeout(s.running, handshakeTimeout)
	defer cancel()
	secured := tls.Server(s.conn, p.tls)
	err := secured.HandshakeContext(ctx)
	if s.isWorthLogging(err) {
		p.reportRefusal("a TLS handshake failed", "peer", s.conn.RemoteAddr().String(), "error", tlsconfig.Explain(err))
	}
	s.conn = secured
	return err == nil
}

// isWorthLogging reports whether err is more than the sender leaving, the filter closing
// its connection, or the source stopping.
func (s *session) isWorthLogging(err error) bool {
	return err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) && s.running.Err() == nil
}

func (s *session) readWithin(limit time.Duration) {
	_ = s.conn.SetReadDeadline(time.Now().Add(limit)) // if it is closed, the read says so
}
