package transport

import (
	"sync"
	"time"
)

// redialInterval is how long a pool uses only the connections that it has, after
// failing to open another.
const redialInterval = time.Second

// A pool keeps track of the connections, and of the workers that own them. It knows
// nothing of calls. Client.mu guards it.
type pool struct {
	size            int
	conns           map[*conn]struct{} // all that are open and past the handshake
	idle            []*worker          // the most recently used last
	busy            int                // workers that are dialling or calling
	arriving        int                // busy workers that will soon look for calls
	allIdle         sync.Cond          // signalled when busy falls to zero
	lastDialFailure time.Time
}

func (p *pool) connected() bool { return len(p.conns) > 0 }

func (p *pool) canDial() bool {
	return time.Since(p.lastDialFailure) >= redialInterval || !p.connected()
}

func (p *pool) canGrow() bool { return len(p.idle) == 0 && p.busy < p.size && p.canDial() }

// add counts a new worker, which has yet to dial.
func (p *pool) add(w *worker) {
	p.busy++
	p.setArriving(w, true)
}

func (p *pool) setArriving(w *worker, arriving bool) {
	switch {
	case arriving && !w.arriving:
		p.arriving++
	case !arriving && w.arriving:
		p.arriving--
	}
	w.arriving = arriving
}

// takeIdle returns an idle worker, which is now busy, or nil if there is none.
func (p *pool) takeIdle() *worker {
	if len(p.idle) == 0 {
		return nil
	}
	w := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	p.busy++
	return w
}

// release makes a busy worker idle, or drops it if it has no connection.
func (p *pool) release(w *worker) {
	if w.conn != nil {
		w.conn.reused = true
		p.idle = append(p.idle, w)
	}
	p.busy--
	if p.busy == 0 {
		p.allIdle.Broadcast()
	}
}

// discard closes a connection that is not idle.
func (p *pool) discard(c *conn) {
	delete(p.conns, c)
	_ = c.link.Close() // no call is left to report an error to
}

// discardBroken also closes the idle connections, since whatever broke c has
// probably broken them too.
func (p *pool) discardBroken(c *conn) {
	p.discard(c)
	for _, w := range p.idle {
		p.discard(w.conn)
	}
	p.idle = nil
}

// close closes every connection, which interrupts the busy workers.
func (p *pool) close() {
	for c := range p.conns {
		p.discard(c)
	}
	p.idle = nil
}

func (p *pool) waitUntilIdle() {
	for p.busy > 0 {
		p.allIdle.Wait()
	}
}
