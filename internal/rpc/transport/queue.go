package transport

import (
	"slices"
	"time"

	"example.com/millrace/internal/rpc/wire"
)

// watchInterval is how often waiting calls are checked for a stalled agent.
const watchInterval = 50 * time.Millisecond

// redialPause is how long a pool makes do with the connections that it has,
// after failing to open another.
const redialPause = time.Second

// dialFailed passes the failure on to the waiting calls, so that they do not
// each find it out in turn, unless a connection that works will take them.
func (p *Pool) dialFailed(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastDialFailure = time.Now()
	if !p.connected() || p.Stalled() {
		p.failQueue(err)
	}
}

// timedOut does the same after a call's time-out, unless the agent has answered
// on another connection meanwhile.
func (p *Pool) timedOut(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.silence.lasted(p.config.RequestTimeout) {
		p.failQueue(err)
	}
}

// The rest of this file runs under Pool.mu, which watch takes itself.

// connected reports whether any connection is past its handshake.
func (p *Pool) connected() bool {
	for _, ready := range p.conns {
		if ready {
			return true
		}
	}
	return false
}

func (p *Pool) mayDial() bool { return time.Since(p.lastDialFailure) >= redialPause || !p.connected() }

// canMerge reports whether a slot is about to send the queue as one batch, with
// room for another event. Joining that is cheaper than a call of one's own.
func (p *Pool) canMerge() bool { return len(p.queue) < p.regrouping*p.merge.Size() }

func (p *Pool) takeIdle() *slot {
	if len(p.idle) == 0 {
		return nil
	}
	s := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	p.busy++
	return s
}

// wakeIdle sets an idle slot to work on calls that were waiting for another,
// which has left without them.
func (p *Pool) wakeIdle() {
	if len(p.queue) > 0 && len(p.idle) > 0 {
		s := p.takeIdle()
		s.start(s.serve)
	}
}

func (p *Pool) enqueue(c *call) {
	p.queue = append(p.queue, c)
	if c.canMove != nil && p.watchdog == nil {
		p.watchdog = time.AfterFunc(watchInterval, p.watch)
	}
}

// grow opens a connection if there is room, and a call has none on the way.
func (p *Pool) grow() {
	if len(p.idle) == 0 && p.busy < p.config.MaxConnections && p.coming < len(p.queue) && p.mayDial() {
		p.busy++
		s := &slot{pool: p}
		s.announce()
		s.start(s.serve)
	}
}

// dequeue moves the first waiting call to dst. If that is a single event, the
// other single events that fit go with it.
func (p *Pool) dequeue(dst []*call) []*call {
	if p.queue[0].method != wire.Append {
		dst = append(dst, p.queue[0])
		p.queue = slices.Delete(p.queue, 0, 1)
		return dst
	}
	size := 0
	p.queue = slices.DeleteFunc(p.queue, func(c *call) bool {
		fits := len(dst) == 0 ||
			(c.method == wire.Append && len(dst) < p.merge.Size() && size+len(c.encoded()) <= MaxCallBytes)
		if fits {
			dst, size = append(dst, c), size+len(c.encoded())
		}
		return fits
	})
	return dst
}

// release ends a slot's spell of work, and keeps it if it has a connection.
func (p *Pool) release(s *slot) {
	if s.conn != nil && p.ctx.Err() == nil {
		s.conn.reused = true
		p.idle = append(p.idle, s)
	}
	if p.busy--; p.busy == 0 {
		p.quiet.Broadcast()
	}
}

func (p *Pool) failQueue(err error) {
	finish(p.queue, err)
	p.queue = nil
}

func (p *Pool) discard(c *conn) {
	delete(p.conns, c)
	c.close()
}

// discardIdle follows a broken connection: whatever broke it has probably
// broken those that were idle too.
func (p *Pool) discardIdle() {
	for _, s := range p.idle {
		p.discard(s.conn)
	}
	p.idle = nil
}

// watch sends the calls that can move away from a stalled agent.
func (p *Pool) watch() {
	defer p.recoverPanic(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Stalled() {
		p.queue = slices.DeleteFunc(p.queue, func(c *call) bool {
			moves := c.canMove != nil && c.canMove()
			if moves {
				c.finish(ErrMoved)
			}
			return moves
		})
	}
	if len(p.queue) > 0 {
		p.watchdog.Reset(watchInterval)
	} else {
		p.watchdog = nil
	}
}
