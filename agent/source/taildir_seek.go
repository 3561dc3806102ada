package source

import (
	"errors"
	"sync"

	"example.com/millrace/agent/internal/tail"
)

// A fileSeeker is the [component.Seeker] of a follower, while that runs.
type fileSeeker struct {
	mu      sync.Mutex // held for a whole seek, so that the follower cannot close during one
	running *tail.Follower
}

// allowSeeks lets the follower's positions be moved until done is called.
func (s *fileSeeker) allowSeeks(follower *tail.Follower) (done func()) {
	set := func(follower *tail.Follower) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running = follower
	}
	set(follower)
	return func() { set(nil) }
}

func (s *fileSeeker) Rewind(path string) (from, to int64, err error) {
	return s.seek((*tail.Follower).Rewind, path)
}

func (s *fileSeeker) Skip(path string) (from, to int64, err error) {
	return s.seek((*tail.Follower).Skip, path)
}

func (s *fileSeeker) seek(move func(*tail.Follower, string) (int64, int64, error), path string) (from, to int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return 0, 0, errors.New("the source is not running")
	}
	return move(s.running, path)
}
