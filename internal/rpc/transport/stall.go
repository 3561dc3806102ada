package transport

import (
	"sync"
	"sync/atomic"
	"time"
)

// stallAfter is how long an agent can send no response before it counts as stalled.
const stallAfter = time.Second

// A StallDetector measures an agent's silence: how long it has sent no response while
// dials or calls were outstanding. It is safe for concurrent use.
type StallDetector struct {
	origin time.Time
	// start is when the silence began, in nanoseconds after origin. It is zero
	// while nothing is outstanding, and written only under mu.
	start atomic.Int64

	mu          sync.Mutex
	outstanding int
	carried     time.Duration // the silence so far, if the last work ended with no response
}

// NewStallDetector returns the detector for an agent that has had no work yet.
func NewStallDetector() *StallDetector { return &StallDetector{origin: time.Now().Add(-time.Second)} }

// Begin records that a dial or a call has begun.
func (s *StallDetector) Begin(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outstanding++
	if s.outstanding == 1 {
		s.start.Store(int64(max(now.Sub(s.origin)-s.carried, 1)))
	}
}

// End records that a dial or a call has ended, and returns how long the silence is now.
// A refusal counts as a response.
func (s *StallDetector) End(responded bool) (silence time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !responded {
		silence = s.current()
	}
	s.outstanding--
	if s.outstanding == 0 {
		s.carried = silence
		s.start.Store(0)
	} else if responded {
		s.start.Store(int64(time.Since(s.origin)))
	}
	return silence
}

// Stalled reports whether work is outstanding and the silence is long.
func (s *StallDetector) Stalled() bool { return s.current() >= stallAfter }

func (s *StallDetector) current() time.Duration {
	start := s.start.Load()
	if start == 0 {
		return 0
	}
	return time.Since(s.origin) - time.Duration(start)
}
