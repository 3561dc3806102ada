package transport

import (
	"sync"
	"sync/atomic"
	"time"
)

// stallAfter is the silence from which an agent counts as stalled.
const stallAfter = time.Second

// Silence measures how long an agent has answered nothing while it had work
// outstanding. It is safe for concurrent use.
type Silence struct {
	origin time.Time
	// start is when the silence began, in nanoseconds after origin. It is zero
	// while nothing is outstanding, and written only under mu.
	start atomic.Int64

	mu          sync.Mutex
	outstanding int
	carried     time.Duration // the silence when the last work ended unanswered
}

// NewSilence returns the measure for an agent that has had no work yet.
func NewSilence() *Silence { return &Silence{origin: time.Now().Add(-time.Second)} }

// Begin notes that a dial or a call has begun.
func (s *Silence) Begin(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outstanding++; s.outstanding == 1 {
		s.start.Store(int64(max(now.Sub(s.origin)-s.carried, 1)))
	}
}

// End notes that a dial or a call has ended. A refusal is an answer too.
func (s *Silence) End(answered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outstanding--
	switch {
	case s.outstanding == 0 && answered:
		s.carried = 0
		s.start.Store(0)
	case s.outstanding == 0:
		s.carried = s.current()
		s.start.Store(0)
	case answered:
		s.start.Store(int64(time.Since(s.origin)))
	}
}

// Stalled reports whether work is outstanding and the silence is long.
func (s *Silence) Stalled() bool { return s.current() >= stallAfter }

// lasted reports whether the silence has reached d, whether or not work is
// still outstanding.
func (s *Silence) lasted(d time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outstanding == 0 {
		return s.carried >= d
	}
	return s.current() >= d
}

func (s *Silence) current() time.Duration {
	start := s.start.Load()
	if start == 0 {
		return 0
	}
	return time.Since(s.origin) - time.Duration(start)
}
