// Package eventset remembers the events that a destination stored from a batch that then
// failed, so that a sink can skip them when the agent retries the whole batch.
//
// Events are known by their content, since a durable channel reads them from disk again.
// Skipping an equal event instead loses nothing: it happens only if the original has been
// or will be delivered a second time.
package eventset

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"example.com/millrace/event"
)

// A Set holds stored events until they are retried. It forgets those that do not come back,
// since a sink group has then given them to another sink. The zero Set is ready to use. It is
// safe for concurrent use.
type Set struct {
	// Lifetime, unless it is zero, is how long after the last Add the events may come back.
	Lifetime time.Duration

	mu      sync.Mutex
	counts  map[digest]int
	addedAt time.Time
	window  int // how many more events may be delivered before the rest are forgotten
}

type digest [sha256.Size]byte

func digestOf(e event.Event) (sum digest) {
	h := sha256.New()
	h.Write(fmt.Appendf(nil, "%q", []event.Header(e.Headers)))
	h.Write(e.Body)
	h.Sum(sum[:0])
	return sum
}

// Add remembers events, which will be among the next window events that the sink is given.
// A window of 0 means that they will come before any others.
func (s *Set) Add(events []event.Event, window int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = max(s.window, window)
	if len(events) > 0 && len(s.counts) > s.window { // the earlier ones cannot all come back
		s.counts = nil
	}
	s.insert(events)
}

// PutBack remembers events from [Set.Take] whose batch has failed again. Unlike Add it forgets
// no others, since a retry that stores nothing does not show that another sink has them.
func (s *Set) PutBack(events []event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.insert(events)
}

func (s *Set) insert(events []event.Event) {
	if len(events) == 0 {
		return
	}
	if s.counts == nil {
		s.counts = make(map[digest]int, len(events))
	}
	for _, e := range events {
		s.counts[digestOf(e)]++
	}
	s.addedAt = time.Now()
}

// Delivered shortens the window by a number of events that the sink has delivered.
func (s *Set) Delivered(events int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = max(0, s.window-events)
	if s.window == 0 {
		s.counts = nil
	}
}

// Take divides events into those that s has, which it forgets, and the rest.
func (s *Set) Take(events []event.Event) (found, rest []event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := s.counts
	if len(counts) == 0 || s.Lifetime > 0 && time.Since(s.addedAt) > s.Lifetime {
		s.counts, s.window = nil, 0
		return nil, events
	}
	for _, e := range events {
		sum := digestOf(e)
		if counts[sum] == 0 {
			rest = append(rest, e)
			continue
		}
		found = append(found, e)
		counts[sum]--
		if counts[sum] == 0 {
			delete(counts, sum)
		}
	}
	return found, rest
}
