package testserver

import (
	"context"
	"sync"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/rpcserver"
)

// A Fault is a way for a call to go wrong. The zero Fault is none.
type Fault struct {
	delay         time.Duration
	hangs         bool
	err           error // returned instead of storing the events
	acceptsProbes bool  // in spite of err
	losesResponse bool  // after storing the events
}

// injected is the reason that comes with a refusal.
const injected = "injected by the test"

// The faults that take no argument.
var (
	// Reject responds FAILED, gives no kind and stores nothing, as a Java agent with a
	// full channel does. Like that agent, it responds OK to a probe.
	Reject = Fault{acceptsProbes: true, err: wire.ErrPlainRefusal}
	// Busy is like Reject from a Millrace agent: the client sees rpcclient.ErrBusy.
	Busy = Fault{acceptsProbes: true, err: rpcserver.WithReason(rpcserver.ErrBusy, injected)}
	// NeverFits is like Busy, with rpcclient.ErrNeverFits. A client splits a batch that
	// gets it, and each part is another call. To refuse certain events, return
	// [rpcserver.ErrNeverFits] from the handler of [WithHandler].
	NeverFits = Fault{acceptsProbes: true, err: rpcserver.WithReason(rpcserver.ErrNeverFits, injected)}
	// Forbid refuses the sender with rpcclient.ErrForbidden, and stores nothing. It
	// refuses probes too.
	Forbid = Fault{err: rpcserver.WithReason(rpcserver.ErrForbidden, injected)}
	// Hang holds the call until [Server.Clear], and then stores it.
	Hang = Fault{hangs: true}
	// Drop closes the connection and stores nothing.
	Drop = Fault{err: rpcserver.ErrAbort}
	// LoseAnswer stores the events and then closes the connection.
	LoseAnswer = Fault{losesResponse: true}
)

// Delay holds the call for d, or until [Server.Clear], and then stores it.
func Delay(d time.Duration) Fault { return Fault{delay: d} }

type faults struct {
	mu        sync.Mutex
	permanent Fault
	next      []countedFault
	cleared   chan struct{} // closed by the next Clear
}

type countedFault struct {
	Fault
	left int
}

// Inject applies f to every call from now on, probes included, in place of any
// earlier fault that Inject gave.
func (s *Server) Inject(f Fault) {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.permanent = f
}

// InjectNext applies f to the next n calls that have events, after those of any
// earlier InjectNext and before the fault that [Server.Inject] gave.
//
// A client sends a call again if a connection that it has used before breaks,
// so it may take two Drop or LoseAnswer faults for a caller to see an error.
func (s *Server) InjectNext(n int, f Fault) {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	if n > 0 {
		s.faults.next = append(s.faults.next, countedFault{Fault: f, left: n})
	}
}

// Clear removes every fault, and lets the calls that are held continue.
func (s *Server) Clear() {
	f := &s.faults
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.cleared)
	f.permanent, f.next, f.cleared = Fault{}, nil, make(chan struct{})
}

// take returns the fault for one call.
func (f *faults) take(isProbe bool) (fault Fault, cleared <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if isProbe || len(f.next) == 0 {
		return f.permanent, f.cleared
	}
	fault = f.next[0].Fault
	f.next[0].left--
	if f.next[0].left == 0 {
		f.next = f.next[1:]
	}
	return fault, f.cleared
}

func (s *Server) handle(ctx context.Context, events []event.Event) error {
	isProbe := len(events) == 0
	fault, cleared := s.faults.take(isProbe)
	if !isProbe {
		s.store.update(func() { s.store.calls = append(s.store.calls, len(events)) })
	}
	serverRunning := fault.hold(ctx, cleared)
	switch {
	case !serverRunning:
		return rpcserver.ErrAbort
	case fault.err != nil && (!isProbe || !fault.acceptsProbes):
		return fault.err
	case len(events) > s.options.transactionCapacity:
		return wire.ErrPlainRefusal
	}
	var err error
	if s.options.handler != nil {
		err = s.options.handler.HandleEvents(ctx, events)
	} else {
		s.store.update(func() { s.store.events = append(s.store.events, events...) })
	}
	if fault.losesResponse {
		return rpcserver.ErrAbort
	}
	return err
}

// hold waits out a delay or a hang. It reports false if the server stops first.
func (f Fault) hold(ctx context.Context, cleared <-chan struct{}) bool {
	var over <-chan time.Time
	if f.delay > 0 {
		over = time.After(f.delay)
	} else if !f.hangs {
		return true
	}
	select {
	case <-over:
	case <-cleared:
	case <-ctx.Done():
		return false
	}
	return true
}
