package transport

import (
	"errors"
	"runtime/debug"
)

// ErrPanicked is what the calls of a pool get after a panic on one of its goroutines.
var ErrPanicked = errors.New("the client has panicked")

// start runs work, which ends by releasing the slot, on a new goroutine.
func (s *slot) start(work func()) {
	go func() {
		defer s.pool.recoverPanic(s)
		work()
	}()
}

// recoverPanic, when deferred, fails every call for good, since the pool's state is no
// longer known. Close still works. s is the goroutine's slot, or nil.
func (p *Pool) recoverPanic(s *slot) {
	if p.config.OnPanic == nil {
		return
	}
	value := recover()
	if value == nil {
		return
	}
	p.config.OnPanic(value, debug.Stack())

	p.mu.Lock()
	defer p.mu.Unlock()
	if !errors.Is(p.refusal, ErrPanicked) {
		p.refusal = ErrPanicked
		close(p.panicked)
	}
	if s != nil {
		p.busy--
		p.quiet.Broadcast()
	}
}
