package transport

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"
)

// patience is how long a caller makes its own call before handing it over.
// Until then it watches its context's deadline but not its cancellation, which
// would cost allocations on every call.
const patience = 10 * time.Millisecond

// A slot is one of a pool's places for a connection. It belongs to one
// goroutine at a time.
type slot struct {
	pool       *Pool
	conn       *conn // nil until dialled, and after a failure
	coming     bool  // whether pool.coming counts this slot
	regrouping bool  // whether pool.regrouping does
	calls      []*call
}

// callInline makes c on the caller's goroutine and reports whether it has
// succeeded. If not, a new goroutine has taken over c and the slot.
func (s *slot) callInline(ctx context.Context, c *call, giveUp time.Time) bool {
	p, now := s.pool, time.Now()
	if !s.conn.fit(now) || !s.conn.link.CanResume(len(c.buffer)) {
		s.callInBackground(c)
		return false
	}

	s.calls = append(s.calls[:0], c)
	s.begin(s.calls, now)
	deadline, _ := ctx.Deadline()
	err := s.conn.await(earliest(now.Add(patience), s.conn.deadline, deadline, giveUp))
	if err != nil {
		s.start(func() { s.takeOver(err) })
		return false
	}

	p.silence.End(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) > 0 {
		s.start(s.serve)
	} else {
		p.release(s)
	}
	return true
}

// takeOver carries on a call from where its caller left off, with err.
func (s *slot) takeOver(err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = s.conn.await(s.conn.deadline)
	}
	s.complete(s.conclude(s.calls, err))
	s.serve()
}

// callInBackground queues c, where it counts as unwritten until it is, and
// sets the slot to work.
func (s *slot) callInBackground(c *call) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		c.finish(ErrClosed)
	} else {
		p.enqueue(c)
	}
	s.start(s.serve)
}

// serve makes the queue's calls until it is empty, and then releases the slot.
func (s *slot) serve() {
	for s.next() {
		if s.conn != nil {
			s.complete(s.exchange(s.calls))
		} else if err := s.connect(); err != nil {
			s.pool.dialFailed(err)
		}
	}
}

// next takes the slot's next calls, or leaves them in the queue if it must
// connect first. It reports false once it has released the slot.
func (s *slot) next() bool {
	p := s.pool
	fit := s.conn != nil && s.conn.fit(time.Now())
	clear(s.calls)
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.wakeIdle()
	if s.conn != nil && !fit {
		p.discard(s.conn)
		s.conn = nil
	}
	if s.coming {
		s.coming = false
		p.coming--
	}
	if s.regrouping {
		s.regrouping = false
		p.regrouping--
	}
	switch {
	case len(p.queue) == 0, s.conn == nil && !p.mayDial():
		p.release(s)
		return false
	case s.conn == nil:
		s.announce()
	default:
		s.calls = p.dequeue(s.calls[:0])
	}
	return true
}

// announce says that the slot will soon take calls, so that no connection is
// opened for them. It runs under Pool.mu.
func (s *slot) announce() {
	s.coming = true
	s.pool.coming++
}

// complete ends the slot's calls. A caller may be back with another before the
// slot has got to the queue.
func (s *slot) complete(err error) {
	p := s.pool
	p.mu.Lock()
	s.announce()
	if err == nil {
		p.merge.Stored()
	}
	if s.regrouping = len(s.calls) > 1 && err == nil && len(p.queue) < p.merge.Size(); s.regrouping {
		p.regrouping++
	}
	p.mu.Unlock()
	_ = s.settle(s.calls, err) // the waiting calls get a try of their own
	if s.regrouping {
		runtime.Gosched() // lets those callers queue again, to travel together
	}
}

// earliest returns the first of the times that are not zero.
func earliest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
