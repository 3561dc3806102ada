package rpcserver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/internal/ownlog"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/rpc/wire"
)

// ErrServerClosed is what [Server.Serve] returns after Shutdown or Close.
var ErrServerClosed = errors.New("rpcserver: server closed")

// A Server receives events over Avro and Thrift RPC. Set its fields before the
// first call of a method, and do not copy it afterwards.
type Server struct {
	// Handler stores the events. It is required.
	Handler Handler
	// TLSConfig, if set, makes the server speak TLS and refuse plain text.
	// [LoadTLSConfig] makes one from keystore files.
	TLSConfig *tls.Config
	// Authenticator, if set, must accept each connection before its first call.
	Authenticator Authenticator
	// Authorize, if set, is called once for each connection, after its handshakes and
	// before its first call is read. If it returns an error, that call is refused as
	// [ErrForbidden] and the connection is closed. The error may instead wrap [ErrBusy],
	// if it cannot decide now, or [ErrAbort], and may come from [WithReason]. To have it
	// asked again from time to time, set [Limits.ConnectionAge].
	Authorize func(ctx context.Context, peer Peer) error
	Limits    Limits
	// ReuseEvents lets the server overwrite a call's events, header strings
	// included, once the handler has returned. That saves the garbage collector
	// most of its work, for a handler that keeps nothing or clones what it keeps.
	ReuseEvents bool
	// Logger gets failures and refusals, at a limited rate. Nil means
	// [slog.Default].
	Logger *slog.Logger
	// OnPanic, if set, is called after a handler's panic has been logged and
	// its sender has got FAILED. To fail fast, exit or panic in it. It also
	// gets any other panic while serving a connection, which is then closed.
	OnPanic func(value any, stack []byte)

	setUp   sync.Once
	limits  Limits
	log     *slog.Logger
	budget  *budget
	spares  sync.Pool // of *wire.Spare, if ReuseEvents is set
	count   counters
	drained chan struct{} // closed when the last connection has ended after closing

	closing atomic.Bool // set only under mu

	mu        sync.Mutex // guards the sets below
	listeners map[*net.Listener]struct{}
	conns     map[*conn]struct{}
}

func (s *Server) init() {
	s.setUp.Do(func() {
		s.limits = s.Limits.withDefaults()
		s.log = ownlog.NewLimited(s.Logger)
		s.budget = newBudget(s.limits.TotalBytes)
		s.spares.New = func() any { return new(wire.Spare) }
		s.drained = make(chan struct{})
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listeners, s.conns = map[*net.Listener]struct{}{}, map[*conn]struct{}{}
	})
}

// Serve accepts connections on l until the server is closed, and closes l. It
// always returns an error, which is [ErrServerClosed] after Shutdown or Close.
// A server may serve several listeners at once.
func (s *Server) Serve(l net.Listener) error {
	defer l.Close()
	s.init()
	switch {
	case s.Handler == nil:
		return errors.New("rpcserver: Server.Handler is nil")
	case !s.limits.valid():
		return fmt.Errorf("rpcserver: a limit is negative: %+v", s.Limits)
	}
	if !s.addListener(&l) {
		return ErrServerClosed
	}
	defer s.removeListener(&l)

	retry := pace.Jittered(5*time.Millisecond, 250*time.Millisecond)
	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			retry.Reset()
			s.admit(socket)
		case s.closing.Load():
			return ErrServerClosed
		case isTemporary(err):
			s.log.Error("rpcserver: cannot accept a connection; retrying", "error", err)
			time.Sleep(retry.NextBackOff())
		default:
			return fmt.Errorf("rpcserver: %w", err)
		}
	}
}

// isTemporary recognises errors such as a lack of file descriptors.
func isTemporary(err error) bool {
	var temporary interface{ Temporary() bool }
	return errors.As(err, &temporary) && temporary.Temporary()
}

// Shutdown stops listening, finishes the calls that have fully arrived, and
// closes every connection. It returns once no handler is running. If ctx ends
// first, it does what [Server.Close] does and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop((*conn).closeIfIdle)
	select {
	case <-s.drained:
		return nil
	case <-ctx.Done():
		s.stop((*conn).close)
		return ctx.Err()
	}
}

// Close closes every listener and connection at once, and cancels the contexts
// of running handlers. It does not wait for them, and always returns nil.
func (s *Server) Close() error {
	s.stop((*conn).close)
	return nil
}

func (s *Server) stop(closeConn func(*conn)) {
	s.init()
	s.mu.Lock()
	defer s.mu.Unlock()
	wasClosing := s.closing.Swap(true)
	if !wasClosing && len(s.conns) == 0 {
		close(s.drained)
	}
	for l := range s.listeners {
		(*l).Close()
	}
	for c := range s.conns {
		closeConn(c)
	}
}

func (s *Server) addListener(l *net.Listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Load() {
		return false
	}
	s.listeners[l] = struct{}{}
	return true
}

func (s *Server) removeListener(l *net.Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listeners, l)
}

// admit starts serving a new connection, if that is within the limit.
func (s *Server) admit(socket net.Conn) {
	s.mu.Lock()
	full := len(s.conns) >= s.limits.Connections
	if !full && !s.closing.Load() {
		c := newConn(s, socket)
		s.conns[c] = struct{}{}
		s.mu.Unlock()
		go c.serve() // ends in removeConn, which Shutdown waits for
		return
	}
	s.mu.Unlock()
	if full {
		s.refuse(socket.RemoteAddr(), &wire.LimitError{What: "connections", Limit: s.limits.Connections})
	}
	socket.Close()
}

func (s *Server) removeConn(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	if s.closing.Load() && len(s.conns) == 0 {
		close(s.drained)
	}
}

// refuse reports why a connection is being closed. Limits and bad input have
// separate messages, so that a flood of one does not hide the other.
func (s *Server) refuse(peer net.Addr, cause error) {
	s.count.refused.Add(1)
	message := "rpcserver: closed a connection that sent bad input"
	if wire.AsLimit(cause) != nil {
		message = "rpcserver: closed a connection that exceeded a limit"
	}
	s.log.Warn(message, "peer", fmt.Sprint(peer), "error", cause)
}
