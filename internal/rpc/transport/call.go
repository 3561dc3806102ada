package transport

import (
	"time"

	"example.com/millrace/internal/rpc/wire"
)

// Space is left before a call's events, so that the envelope can be written around
// them without a copy. A large call has enough for a handshake too.
const (
	smallHeadroom = 64
	largeHeadroom = 2 << 10 // a whole page would align the copy with its source, which halves its speed
)

// A call is a request with its events encoded, so that it no longer depends on
// the caller's memory.
type call struct {
	method  wire.Method
	count   int
	size    int          // as in its Request
	buffer  []byte       // headroom, then the events
	large   *largeBuffer // the source of buffer, for a large call
	small   []byte       // the call's own buffer, kept while large is in use
	canMove func() bool

	// The result, which the caller may read after receiving from done.
	err     error
	inDoubt bool
	done    chan struct{}

	timer *time.Timer
}

func newCall() *call {
	return &call{buffer: make([]byte, smallHeadroom), done: make(chan struct{}, 1)}
}

func (c *call) encode(codec wire.Codec, request Request) {
	c.method, c.count, c.size, c.canMove = request.Method, len(request.Events), request.Size, request.CanMove
	if request.Size > largeBufferSize {
		c.large = largeBuffers.get(request.Size + 2*largeHeadroom) // the envelope has a tail too
		c.buffer, c.small = c.large.bytes, c.buffer
	}
	c.buffer = codec.AppendEvents(c.buffer[:c.headroom()], request.Events)
}

func (c *call) headroom() int {
	if c.large != nil {
		return largeHeadroom
	}
	return smallHeadroom
}

func (c *call) encoded() []byte { return c.buffer[c.headroom():] }

// timerAt returns a channel that fires at t, or never if t is zero.
func (c *call) timerAt(t time.Time) <-chan time.Time {
	switch {
	case t.IsZero():
		return nil
	case c.timer == nil:
		c.timer = time.NewTimer(time.Until(t))
	default:
		c.timer.Reset(time.Until(t))
	}
	return c.timer.C
}

func (c *call) reset() {
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.large != nil {
		largeBuffers.put(c.large)
		c.buffer, c.large, c.small = c.small, nil, nil
	}
	c.canMove, c.err, c.inDoubt = nil, nil, false
}

// finish wakes the caller, which owns the call from then on.
func (c *call) finish(err error) {
	c.err, c.inDoubt = err, c.inDoubt && err != nil
	c.done <- struct{}{}
}

func finish(calls []*call, err error) {
	for _, c := range calls {
		c.finish(err)
	}
}
