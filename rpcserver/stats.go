package rpcserver

import "sync/atomic"

// Stats are a server's counts since it started.
type Stats struct {
	Connections int // open now

	Calls  uint64 // that got OK
	Events uint64 // in those calls

	Busy   uint64 // calls for which the handler returned ErrBusy
	Failed uint64 // calls for which it returned another error, ErrNeverFits and ErrForbidden included
	Panics uint64 // calls in which it panicked

	Refused uint64 // connections closed for bad input, over a limit, or by Authorize
}

type counters struct {
	calls, events, busy, failed, panics, refused atomic.Uint64
}

// Stats returns the current counts.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	open := len(s.conns)
	s.mu.Unlock()
	return Stats{
		Connections: open,
		Calls:       s.count.calls.Load(),
		Events:      s.count.events.Load(),
		Busy:        s.count.busy.Load(),
		Failed:      s.count.failed.Load(),
		Panics:      s.count.panics.Load(),
		Refused:     s.count.refused.Load(),
	}
}
