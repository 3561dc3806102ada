package source

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/rpc/tlsconfig"
)

const (
	// briefReadWait is the timeout for reading only what has already arrived.
	briefReadWait = 5 * time.Millisecond
	// finalReadWait is the same during a stop. It is longer, because what it misses is lost.
	finalReadWait = 25 * time.Millisecond

	largeBuffer     = 64 << 10
	maxLargeBuffers = 256
)

// A session is one sender's connection to a source that reads a stream of text.
type session struct {
	conn net.Conn // inside TLS, if the port has it
	out  component.Output
	// These end one after another when the source stops.
	running, reading, putting context.Context

	busy  bool          // the last read was large, so more is likely to be waiting
	small [1024]byte    // the only buffer that an idle connection holds
	lent  *atomic.Int64 // how many large buffers the source's connections hold
}

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// receiveAll calls receive, each time with a buffer for one read, and returns its first error.
func (s *session) receiveAll(receive func(buf []byte) error) (err error) {
	for err == nil {
		err = s.withBuffer(receive)
	}
	return err
}

// withBuffer lends a large buffer to a connection that is busy. Their number is limited,
// since a full channel can keep every connection busy at once.
func (s *session) withBuffer(receive func(buf []byte) error) error {
	if !s.busy {
		return receive(s.small[:])
	}
	lent := s.lent.Add(1)
	if lent > maxLargeBuffers {
		s.lent.Add(-1)
		return receive(s.small[:])
	}
	defer s.lent.Add(-1)
	large := largeBuffers.Get().(*[largeBuffer]byte)
	defer largeBuffers.Put(large)
	return receive(large[:])
}

// read may return 0 and no error: on a busy connection it waits only briefly, so as
// not to keep a borrowed buffer. It fails with errStopping once the source is stopping
// and either the sender is idle or the time for reading is over.
func (s *session) read(buf []byte) (int, error) {
	if s.reading.Err() != nil {
		return 0, errStopping
	}
	if s.busy {
		s.readWithin(briefReadWait)
	} else {
		_ = s.conn.SetReadDeadline(time.Time{}) // on a closed connection, the read fails too
	}
	// This comes second, since the lines above may undo the deadline set by a stop.
	stopping := s.running.Err() != nil
	if stopping {
		s.readWithin(finalReadWait)
	}
	n, err := s.conn.Read(buf)
	s.busy = n >= len(s.small)/2
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && (!stopping || n > 0):
		return n, nil
	case n == 0 && s.running.Err() != nil && (errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed)):
		return 0, errStopping
	}
	return n, err
}

func (s *session) readWithin(limit time.Duration) {
	_ = s.conn.SetReadDeadline(time.Now().Add(limit)) // on a closed connection, the read fails too
}

// discardFor drops the input for up to limit, and returns its size.
func (s *session) discardFor(limit time.Duration) int64 {
	s.readWithin(limit)
	n, _ := io.Copy(io.Discard, s.conn)
	return n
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

// isWorthLogging is false if err only means that the sender left, that the IP filter
// closed the connection, or that the source is stopping.
func (s *session) isWorthLogging(err error) bool {
	return err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) && s.running.Err() == nil
}
