package lifecycle

import (
	"time"
)

// ErrorGrace is how long a component may go on failing before it counts as stuck.
// It outlasts a restart of the next tier, or the election of a leader there.
const ErrorGrace = time.Minute

// A failureStreak is a component's latest run of failures.
//
// Sources and channels are always retried. A sink is tried only when its group gives it
// events, so an old failure says nothing about its current state. A gap of ErrorGrace
// between attempts therefore ends a sink's streak.
type failureStreak struct {
	first, last time.Time
	retrying    bool      // an attempt has begun since last
	reopened    time.Time // when the component opened again after last, if it has
}

func (s *failureStreak) fail(now time.Time) {
	// A component that reopens and fails again at once has not recovered.
	if s.first.IsZero() || (!s.reopened.IsZero() && now.Sub(s.reopened) > MaxBackoff) {
		s.first = now
	}
	s.last, s.retrying, s.reopened = now, false, time.Time{}
}

func (s *failureStreak) reopen(now time.Time) {
	if !s.first.IsZero() && s.reopened.IsZero() {
		s.reopened = now
	}
}

// retry notes that a sink is being tried.
func (s *failureStreak) retry(now time.Time) {
	if s.isStale(now) {
		s.first = now
	}
	s.retrying = true
}

func (s *failureStreak) isStale(now time.Time) bool {
	return !s.retrying && now.Sub(s.last) > ErrorGrace
}

// sinkIsStuck reports whether a sink's attempts have failed or hung for ErrorGrace, and
// are still being made.
func (s *failureStreak) sinkIsStuck(now time.Time) bool {
	if s.retrying {
		return now.Sub(s.first) >= ErrorGrace
	}
	return !s.isStale(now) && s.last.Sub(s.first) >= ErrorGrace
}
