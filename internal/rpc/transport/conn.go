package transport

import (
	"bufio"
	"sync/atomic"
	"time"

	"example.com/millrace/internal/rpc/link"
	"example.com/millrace/internal/rpc/wire"
)

const (
	// maxResponseSize is far above the largest real response, which holds a
	// protocol's text or a stack trace.
	maxResponseSize = 1 << 20
	// longIdle is how long a connection can be idle before it is checked for a close.
	longIdle = 100 * time.Millisecond
)

// A conn is one connection, which carries one call at a time.
type conn struct {
	link     *link.Conn
	frames   wire.FrameReader
	caller   wire.Caller
	verified *atomic.Bool // the client's
	expires  time.Time    // zero for never
	merged   []byte       // the buffer for a frame that cannot be built in place

	limit   wire.CallSize // what the agent has stated; zero if it has not
	closing bool          // whether the agent has said that it reads no further call

	lastUsed time.Time
	deadline time.Time     // of the call in flight
	timeout  time.Duration // from which deadline was computed
	size     int           // of the call's frame
	queueErr error         // from queueing that frame on the link

	reused   bool // whether it has been idle or has received a response
	repeated bool // whether a call was repeated because the handshake did not match
	received bool // whether the peer has sent anything since the call began

	unencrypted *bufio.Reader // the stream above TLS and below any deflate inside it
	greeting    []byte        // the peer's first bytes, which may identify another kind of service
}

// usable reports whether the connection should carry another call.
func (c *conn) usable(now time.Time) bool {
	if !c.reused {
		return true
	}
	if !c.expires.IsZero() && now.After(c.expires) {
		return false
	}
	return now.Sub(c.lastUsed) < longIdle || !c.link.Readable()
}

// begin prepares one frame of calls, which roundTrip sends.
func (c *conn) begin(calls []*call, now time.Time, timeout time.Duration) {
	c.lastUsed, c.deadline, c.timeout, c.received = now, now.Add(timeout), timeout, false
	c.link.SetIdleLimit(c.deadline, timeout) // the layers write a large frame as they go
	frame := c.frame(calls)
	c.size, c.queueErr = len(frame), c.link.Queue(frame)
}

func (c *conn) frame(calls []*call) []byte {
	method, count, size := calls[0].method, 0, 0
	for _, call := range calls {
		count, size = count+call.count, size+len(call.encoded())
	}
	if len(calls) > 1 {
		method = wire.AppendBatch
	}
	head, tail := c.caller.Envelope(method, count, size)
	if only := calls[0]; len(calls) == 1 && len(head) <= only.headroom() {
		start, end := only.headroom()-len(head), len(only.buffer)
		whole := append(only.buffer, tail...) //nolint:gocritic // the tail is not part of the buffer, in case the call is sent again
		only.buffer = whole[:end]
		copy(whole[start:], head)
		return whole[start:]
	}
	frame := c.merged[:0]
	frame = append(frame, head...)
	for _, call := range calls {
		frame = append(frame, call.encoded()...)
	}
	frame = append(frame, tail...)
	if cap(frame) <= largeBufferSize {
		c.merged = frame
	}
	return frame
}

// roundTrip sends the rest of the call and reads its response. After a timeout
// it may be called again if the link can resume.
func (c *conn) roundTrip(limit time.Time) error {
	if c.queueErr != nil {
		return c.queueErr
	}
	if limit.Before(c.deadline) {
		c.link.SetLimit(limit)
	} else {
		c.link.SetIdleLimit(limit, c.timeout)
	}
	if err := c.link.Flush(); err != nil {
		return err
	}
	if c.greeting == nil {
		if err := c.readGreeting(); err != nil {
			return err
		}
	}
	frame, err := c.frames.Next()
	if err != nil {
		c.received = c.frames.Begun()
		return err
	}
	c.received = true
	defer c.frames.Spare.Release()
	notice, err := c.caller.ReadResponse(frame)
	if err == nil || isRejection(err) {
		if notice.HasLimit() {
			c.limit = notice.Limit
		}
		c.reused, c.closing = true, notice.Closing
		if !c.verified.Load() { // reading is cheaper than writing, with many connections
			c.verified.Store(true)
		}
	}
	return err
}

func (c *conn) readGreeting() error {
	in := c.unencrypted
	if _, err := in.Peek(1); err != nil {
		return err
	}
	first, err := in.Peek(min(in.Buffered(), greetingSize))
	c.greeting = append(c.greeting, first...)
	return err
}

// wasStale reports whether the connection had probably ended before the failed call.
func (c *conn) wasStale() bool { return c.reused && !c.received }
