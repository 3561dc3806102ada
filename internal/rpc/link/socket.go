package link

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// maxPending is how much output is buffered before it is written.
	maxPending = 1 << 20
	// maxKeptBuffer is the largest output buffer that an idle socket keeps.
	maxKeptBuffer = maxPending / 2
)

// A socket buffers what the layers above it write, so that a message leaves in
// one system call and a write that times out can be resumed without those
// layers noticing.
type socket struct {
	net.Conn
	resumable bool

	limit    time.Time // when I/O should time out
	deadline time.Time // the one last set on Conn, which is never later than limit
	// idleLimit, if set, extends limit until the peer has accepted no data for that long.
	idleLimit time.Duration

	pending  []byte // to be written: part of buffer, or a caller's message
	buffer   []byte
	received atomic.Int64
}

// isResumable reports whether conn is a bare socket, which survives a timeout.
// A [crypto/tls.Conn] from a user's dialer or listener, for one, does not.
func isResumable(conn net.Conn) bool {
	_, ok := conn.(syscall.Conn)
	return ok
}

// setLimit leaves an earlier deadline in place where it can, since moving one
// for every call costs a tenth of a round trip on loopback.
func (s *socket) setLimit(t time.Time) {
	s.limit = t
	sooner := !t.IsZero() && (s.deadline.IsZero() || t.Before(s.deadline))
	if sooner || !s.resumable {
		s.applyLimit()
	}
}

func (s *socket) applyLimit() {
	s.deadline = s.limit
	_ = s.SetDeadline(s.limit) // fails only on a closed socket, as the next I/O will
}

// extendDeadline reports whether the I/O that failed with err should be retried. That is
// so if setLimit left an earlier deadline in place, or if the peer is making progress.
func (s *socket) extendDeadline(err error) bool {
	if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	if s.deadline.Equal(s.limit) {
		left := s.idleTimeLeft()
		if left <= 0 {
			return false
		}
		s.limit = time.Now().Add(left)
	}
	s.applyLimit()
	return true
}

func (s *socket) idleTimeLeft() time.Duration {
	reporter, ok := s.Conn.(ProgressReporter)
	if !ok || s.idleLimit == 0 {
		return 0
	}
	idle, known := reporter.SendIdleTime()
	if !known {
		return 0
	}
	return s.idleLimit - idle
}

func (s *socket) Read(p []byte) (int, error) {
	// The peer may be waiting for our output before it writes.
	if err := s.flush(); err != nil {
		return 0, err
	}
	for {
		n, err := s.Conn.Read(p)
		if n > 0 || !s.extendDeadline(err) {
			s.received.Add(int64(n))
			return n, err
		}
	}
}

func (s *socket) Write(p []byte) (int, error) {
	if len(s.pending) >= maxPending {
		if err := s.flush(); err != nil {
			return 0, err
		}
	}
	if len(s.pending) != len(s.buffer) { // partly written, or a caller's
		s.buffer = append(s.buffer[:0], s.pending...)
	}
	s.buffer = append(s.buffer, p...)
	s.pending = s.buffer
	return len(p), nil
}

func (s *socket) flush() error {
	for len(s.pending) > 0 {
		n, err := s.Conn.Write(s.pending)
		s.pending = s.pending[n:]
		if err != nil && !s.extendDeadline(err) {
			return err
		}
	}
	s.pending, s.buffer = nil, s.buffer[:0]
	if cap(s.buffer) > maxKeptBuffer {
		s.buffer = nil
	}
	return nil
}
