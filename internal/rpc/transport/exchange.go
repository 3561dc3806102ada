package transport

import (
	"errors"
	"os"
	"time"

	"example.com/millrace/internal/rpc/wire"
)

// exchange sends calls as one and waits for the answer.
func (s *slot) exchange(calls []*call) error {
	s.begin(calls, time.Now())
	return s.conclude(calls, s.conn.await(s.conn.deadline))
}

func (s *slot) begin(calls []*call, now time.Time) {
	s.pool.silence.Begin(now)
	s.conn.begin(calls, now, s.pool.config.RequestTimeout)
}

// conclude turns the end of an exchange into its outcome. It sends the calls
// again if they met a connection that had gone stale.
func (s *slot) conclude(calls []*call, err error) error {
	p, c := s.pool, s.conn
	timedOut := errors.Is(err, os.ErrDeadlineExceeded)
	p.silence.End(!timedOut)
	if err == nil {
		return nil
	}
	var rejection *wire.RejectedError
	if errors.As(err, &rejection) {
		return rejected(rejection)
	}
	if errors.Is(err, wire.ErrRepeat) && !c.repeated {
		c.repeated, c.reused = true, false
		return s.exchange(calls)
	}

	s.disconnect()
	if timedOut {
		err = &timeoutError{waitingFor: "an answer", key: "request-timeout", limit: p.config.RequestTimeout}
	}
	err = p.explain(c, err)
	unreadable := Permanent(err) && !p.understood.Load()
	for _, call := range calls {
		call.inDoubt = call.inDoubt || !unreadable
	}
	switch {
	case p.ctx.Err() != nil:
		return ErrClosed
	case timedOut:
		p.timedOut(err)
		return err
	case c.wasStale():
		if err := s.connect(); err != nil {
			return err
		}
		return s.exchange(calls)
	default:
		return err
	}
}

func (s *slot) disconnect() {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discard(s.conn)
	p.discardIdle()
	s.conn = nil
}
