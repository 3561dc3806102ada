package transport

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/internal/rpc/wire"
)

// maxQuickCall is the longest that a call may take for the next to be larger.
const maxQuickCall = 500 * time.Millisecond

// A SplitError ends a call that is larger than its connection allows. The call was not
// written there.
type SplitError struct{ Limit wire.CallSize }

func (*SplitError) Error() string { return "the call is too large for its connection" }

// growth finds the size of the next call to one agent. It starts at the configured
// size, and doubles with each full call up to the limit that the agent has stated.
//
// A limit belongs to one connection, since the next may reach another agent. So the size
// is only a proposal, which each connection checks. It is safe for concurrent use.
type growth struct {
	base wire.CallSize // for a connection with no stated limit
	// Batches grow only while calls take less than quick, and shrink after one that
	// takes twice that, so that they stay far from the request timeout.
	quick time.Duration
	size  atomic.Pointer[wire.CallSize]

	mu     sync.Mutex // guards events, and serialises the writers of size
	events int        // what the agent has shown that it can take, whatever its limit
}

func newGrowth(events int, timeout time.Duration) *growth {
	g := &growth{base: wire.CallSize{Events: events, Bytes: MaxCallBytes}, quick: min(maxQuickCall, timeout/4), events: events}
	g.size.Store(&g.base)
	return g
}

// record takes the result of a call of n events, on a connection that has limit.
func (g *growth) record(limit wire.CallSize, n int, took time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case err == nil && took < g.quick:
		g.events = max(g.events, min(2*n, limit.Events))
	case errors.Is(err, wire.ErrForbidden):
	case err == nil && took >= 2*g.quick, errors.Is(err, os.ErrDeadlineExceeded), err != nil && isRejection(err):
		g.events = max(n/2, g.base.Events)
	}
	g.propose(limit)
}

// limitTo takes the limit of the connection that is likely to carry the next call.
func (g *growth) limitTo(limit wire.CallSize) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.propose(limit)
}

// propose needs g.mu held.
func (g *growth) propose(limit wire.CallSize) {
	limit.Events = min(limit.Events, g.events)
	if limit != *g.size.Load() {
		size := limit // only this copy escapes, and only when the size changes
		g.size.Store(&size)
	}
}

// CallSize returns the largest call to make now.
func (t *Client) CallSize() wire.CallSize { return *t.growth.size.Load() }

// limitOf returns the largest call that c may carry.
func (t *Client) limitOf(c *conn) wire.CallSize {
	if !t.config.Grow || c.limit.Events == 0 {
		return t.growth.base
	}
	return wire.CallSize{Events: c.limit.Events, Bytes: min(c.limit.Bytes, MaxCallBytes)}
}

// fits reports whether c may carry call.
func (t *Client) fits(c *conn, call *call) bool {
	return !t.config.Grow || t.limitOf(c).Allows(wire.CallSize{Events: call.count, Bytes: call.size})
}

// recordSize follows the end of a round trip on c, with its error.
func (t *Client) recordSize(c *conn, calls []*call, err error) {
	if !t.config.Grow || calls[0].method != wire.AppendBatch {
		return
	}
	limit := t.limitOf(c)
	if err != nil && !isRejection(err) {
		limit = t.growth.base // the limit ends with the connection
	}
	t.growth.record(limit, calls[0].count, time.Since(c.lastUsed), err)
}
