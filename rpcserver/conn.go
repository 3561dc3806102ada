package rpcserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/link"
	"example.com/millrace/internal/rpc/wire"
)

// A conn serves one connection, a call at a time.
type conn struct {
	server *Server
	socket net.Conn
	ctx    context.Context // ends when the connection is closed
	cancel context.CancelCauseFunc
	// busy is set while a call is being handled. Shutdown sets it permanently on an
	// idle connection, so that no call can start.
	busy atomic.Bool
	// authenticateBy is zero once the connection needs no more authentication.
	authenticateBy time.Time

	link      *link.Conn
	peer      Peer
	frames    wire.FrameReader
	batch     wire.Batch
	responder wire.Responder
	account   *account

	lifetime    lifetime
	statedLimit bool     // whether the sender has been told the largest call to make
	unread      *refusal // of a call that is still arriving, for when the calls have ended
}

// errConnClosed ends a connection for an ordinary reason, which is not logged.
var errConnClosed = errors.New("the connection is closed")

// errFailed replaces a handler's error, which the sender must not see even if it wraps
// a [wire.LimitError].
var errFailed = errors.New("the handler failed")

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, lifetime: newLifetime(s.limits.ConnectionAge)}
	if s.Authenticator != nil {
		c.authenticateBy = time.Now().Add(s.limits.HandshakeTimeout)
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

func (c *conn) close() { c.closeFor(errConnClosed) }

func (c *conn) closeFor(cause error) {
	c.cancel(cause)
	c.socket.Close()
}

func (c *conn) closeIfIdle() {
	if c.busy.CompareAndSwap(false, true) {
		c.close()
	}
}

func (c *conn) serve() {
	defer c.server.removeConn(c)
	defer c.close()
	if c.server.OnPanic != nil {
		defer func() {
			if value := recover(); value != nil {
				c.server.OnPanic(value, debug.Stack())
			}
		}()
	}

	c.link, c.peer.Addr = link.New(c.socket), c.socket.RemoteAddr()
	codec, err := c.detect()
	if err == nil {
		err = c.serveCalls(codec)
	}
	if cause := context.Cause(c.ctx); cause != nil {
		err = cause
	}
	if !errors.Is(err, errConnClosed) {
		c.server.refuse(c.peer.Addr, err)
	}
	if c.unread != nil {
		c.refuseUnread(*c.unread)
	}
}

func (c *conn) serveCalls(codec wire.Codec) error {
	limits := c.server.limits
	c.account = c.server.budget.open(c)
	defer c.account.close()
	c.responder = codec.NewResponder()
	c.frames = wire.FrameReader{In: c.link.Reader(), Framing: codec.Framing(), Limit: limits.CallBytes, Meter: c.account}
	c.batch = wire.Batch{
		Limits: wire.Limits{Bytes: limits.CallBytes, Events: limits.CallEvents, Headers: limits.EventHeaders},
		Meter:  c.account,
	}
	c.peer.Protocol = codec.String()
	ctx := context.WithValue(c.ctx, peerKey{}, c.peer)
	if err := c.authorize(ctx); err != nil {
		return err
	}
	for {
		if err := c.waitForMessage(); err != nil {
			return err
		}
		c.borrowSpare()
		frame, err := c.frames.Next()
		if limit := wire.AsLimit(err); limit != nil && !limit.Temporary {
			c.unread = &refusal{limit, noticeOfLimit(limit)}
		}
		if err != nil {
			return c.explain(err)
		}
		if !c.busy.CompareAndSwap(false, true) {
			return errConnClosed
		}
		if err := c.serveCall(ctx, frame); err != nil {
			return err
		}
		c.returnSpare()
		c.busy.Store(false)
		if c.server.closing.Load() {
			return errConnClosed
		}
	}
}

// borrowSpare takes memory from the pool for one call only, so that idle connections hold none.
func (c *conn) borrowSpare() {
	if c.server.ReuseEvents {
		c.frames.Spare = c.server.spares.Get().(*wire.Spare)
		c.batch.Spare = c.frames.Spare
	}
}

func (c *conn) returnSpare() {
	if spare := c.frames.Spare; spare != nil {
		c.frames.Spare, c.batch.Spare = nil, nil
		spare.Release()
		c.server.spares.Put(spare)
	}
}

// waitForMessage waits for the first byte of a message, and then starts the timeout for
// the rest of it. A peer may be idle until it must have authenticated, or its connection expires.
func (c *conn) waitForMessage() error {
	c.link.SetLimit(cmp.Or(c.authenticateBy, c.lifetime.expires))
	if _, err := c.link.Reader().Peek(1); err != nil {
		if errors.Is(err, link.ErrNotDeflate) {
			return err
		}
		return errConnClosed
	}
	c.link.SetLimit(time.Now().Add(c.server.limits.CallTimeout))
	return nil
}

// explain describes the failure to read a call that had begun.
func (c *conn) explain(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errTooSlow("for a call to arrive", c.server.limits.CallTimeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the connection ended in the middle of a call")
	default:
		return err
	}
}

func errTooSlow(what string, limit time.Duration) error {
	return &wire.LimitError{What: "ms " + what, Limit: int(limit.Milliseconds()), Temporary: true}
}

func (c *conn) serveCall(ctx context.Context, frame wire.Frame) error {
	c.account.arrived()
	c.batch.Reset(len(frame.Message))
	store, err := c.responder.ReadCall(frame, &c.batch)
	events := c.batch.Events()
	c.batch.Reset(0)
	if err != nil {
		c.account.release() // now, since the peer can delay the response
		if limit := wire.AsLimit(err); limit != nil {
			// Without a response, the sender would take this for a network failure.
			_ = c.respond(err, noticeOfLimit(limit)) // the limit is the more useful error to log
		}
		return fmt.Errorf("%s call: %w", c.peer.Protocol, err)
	}

	c.account.decoded()
	var outcome error
	if store {
		outcome = c.handle(ctx, events)
	}
	c.account.release()
	if errors.Is(outcome, ErrAbort) {
		return errConnClosed
	}
	if outcome == nil {
		return c.respond(nil, wire.Notice{})
	}
	err = c.respond(errFailed, noticeOf(outcome))
	var panicked *panicError
	if errors.As(outcome, &panicked) {
		c.reportPanic(panicked)
	}
	return err
}

type panicError struct {
	value any
	stack []byte
}

func (*panicError) Error() string { return "the handler panicked" }

// catchPanic runs the program's own code, and returns a [*panicError] if that panics.
func (s *Server) catchPanic(run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			s.count.panics.Add(1)
			err = &panicError{value: value, stack: debug.Stack()}
		}
	}()
	return run()
}

// handle runs the handler and counts its outcome.
func (c *conn) handle(ctx context.Context, events []event.Event) error {
	s := c.server
	err := s.catchPanic(func() error { return s.Handler.HandleEvents(ctx, events) })
	switch {
	case err == nil:
		s.count.calls.Add(1)
		s.count.events.Add(uint64(len(events)))
	case errors.As(err, new(*panicError)):
	case errors.Is(err, ErrBusy), errors.Is(err, wire.ErrPlainRefusal):
		s.count.busy.Add(1)
	case errors.Is(err, ErrAbort), errors.Is(err, ErrNeverFits):
		s.count.failed.Add(1)
	case errors.Is(err, ErrForbidden):
		s.count.failed.Add(1)
		s.log.Warn("rpcserver: the handler refused a sender as forbidden", "peer", fmt.Sprint(c.peer.Addr), "error", err)
	default:
		s.count.failed.Add(1)
		s.log.Error("rpcserver: the handler failed", "peer", fmt.Sprint(c.peer.Addr), "events", len(events), "error", err)
	}
	return err
}

func (c *conn) reportPanic(p *panicError) {
	s := c.server
	s.log.Error("rpcserver: the handler panicked", "peer", fmt.Sprint(c.peer.Addr), "panic", p.value, "stack", string(p.stack))
	if s.OnPanic != nil {
		s.OnPanic(p.value, p.stack)
	}
}

// respond returns errConnClosed after the connection's last response.
func (c *conn) respond(outcome error, notice wire.Notice) error {
	// A sender whose call never fits needs the limit even if it has a size of its own.
	if !c.statedLimit || errors.Is(notice.Refusal, wire.ErrNeverFits) {
		c.statedLimit, notice.Limit = true, c.server.limits.batchSize()
	}
	retired := !notice.Closing && c.lifetime.isRetired()
	notice.Closing = notice.Closing || retired

	limit := c.server.limits.CallTimeout
	c.link.SetLimit(time.Now().Add(limit))
	err := c.link.Queue(c.responder.Response(outcome, notice))
	if err == nil {
		err = c.link.Flush()
	}
	switch {
	case err == nil && !retired:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errTooSlow("for a response to be read", limit)
	default:
		return errConnClosed
	}
}
