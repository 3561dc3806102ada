package rpcserver

import (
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
	// taken is set while a call is being handled, and for good by a Shutdown
	// that finds none.
	taken atomic.Bool

	link      *link.Conn
	peer      Peer
	frames    wire.FrameReader
	batch     wire.Batch
	responder wire.Responder
	account   *account
}

// errHungUp ends a connection for a reason that is no news to the operator.
var errHungUp = errors.New("the connection is over")

// errFailed stands in for a handler's error, which is not the sender's to see
// even if it wraps one that a responder would spell out.
var errFailed = errors.New("the handler failed")

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

func (c *conn) close() { c.closeFor(errHungUp) }

func (c *conn) closeFor(cause error) {
	c.cancel(cause)
	c.socket.Close()
}

func (c *conn) closeIfIdle() {
	if c.taken.CompareAndSwap(false, true) {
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
	if !errors.Is(err, errHungUp) {
		c.server.refuse(c.peer.Addr, err)
	}
}

func (c *conn) serveCalls(codec wire.Codec) error {
	limits := c.server.limits
	c.account = c.server.budget.open(c.ctx, c)
	defer c.account.close()
	c.responder = codec.NewResponder()
	c.frames = wire.FrameReader{In: c.link.Reader(), Framing: codec.Framing(), Limit: limits.CallBytes, Meter: c.account}
	c.batch = wire.Batch{
		Limits: wire.Limits{Bytes: limits.CallBytes, Events: limits.CallEvents, Headers: limits.EventHeaders},
		Meter:  c.account,
	}
	c.peer.Protocol = codec.String()
	ctx := context.WithValue(c.ctx, peerKey{}, c.peer)
	for {
		if err := c.awaitBytes(); err != nil {
			return err
		}
		c.borrowSpare()
		frame, err := c.frames.Next()
		if err != nil {
			return c.explain(err)
		}
		if !c.taken.CompareAndSwap(false, true) {
			return errHungUp
		}
		if err := c.serveCall(ctx, frame); err != nil {
			return err
		}
		c.returnSpare()
		c.taken.Store(false)
		if c.server.closing.Load() {
			return errHungUp
		}
	}
}

// borrowSpare takes used memory for one call, so that idle connections hold none.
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

// awaitBytes waits, with no limit, until something begins to arrive, and then
// starts the clock on the rest of it.
func (c *conn) awaitBytes() error {
	c.link.SetLimit(time.Time{})
	if _, err := c.link.Reader().Peek(1); err != nil {
		if errors.Is(err, link.ErrNotDeflate) {
			return err
		}
		return errHungUp
	}
	c.link.SetLimit(time.Now().Add(c.server.limits.CallTimeout))
	return nil
}

// explain words the failure to read a call that had begun.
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
	return &wire.LimitError{What: "ms " + what, Limit: int(limit.Milliseconds())}
}

func (c *conn) serveCall(ctx context.Context, frame wire.Frame) error {
	c.account.arrived()
	c.batch.Reset(len(frame.Message))
	store, err := c.responder.ReadCall(frame, &c.batch)
	events := c.batch.Events()
	c.batch.Reset(0)
	if err != nil {
		c.account.release() // now, since the peer can make the answer wait
		if wire.AsLimit(err) != nil {
			// Told why, the sender does not take this for a fault of the network.
			_ = c.answer(err) // the limit is the better thing to report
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
		return errHungUp
	}
	if outcome == nil {
		return c.answer(nil)
	}
	err = c.answer(errFailed)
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

// handle runs the handler and counts its outcome.
func (c *conn) handle(ctx context.Context, events []event.Event) (err error) {
	s := c.server
	defer func() {
		if value := recover(); value != nil {
			s.count.panics.Add(1)
			err = &panicError{value: value, stack: debug.Stack()}
		}
	}()
	err = s.Handler.HandleEvents(ctx, events)
	switch {
	case err == nil:
		s.count.calls.Add(1)
		s.count.events.Add(uint64(len(events)))
	case errors.Is(err, ErrBusy):
		s.count.busy.Add(1)
	case errors.Is(err, ErrAbort):
		s.count.failed.Add(1)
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

func (c *conn) answer(outcome error) error {
	limit := c.server.limits.CallTimeout
	c.link.SetLimit(time.Now().Add(limit))
	err := c.link.Queue(c.responder.Answer(outcome))
	if err == nil {
		err = c.link.Flush()
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errTooSlow("for an answer to be read", limit)
	default:
		return errHungUp
	}
}

// The methods below make a conn a sender, for its account.

func (c *conn) claimedSize() int    { return c.frames.Claimed() }
func (c *conn) buffered() bool      { return c.frames.Buffered() }
func (c *conn) received() int64     { return c.link.Received() }
func (c *conn) deadline() time.Time { return c.link.Limit() }
