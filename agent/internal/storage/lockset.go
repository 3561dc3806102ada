package storage

import (
	"context"
	"log/slog"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/pace"
)

// A lockSet holds locks, and takes them again if their files are deleted. That happens
// when an operator deletes a directory. It also happens when Flume fails to get its
// lock: it deletes the lock file as it exits, and a second start would succeed.
type lockSet struct {
	held   filesys.Locks
	relock []func() (*filesys.FileLock, error) // for each of held
	stop   func()
}

// add takes over lock. relock locks its path again, and creates the directory if need be.
func (s *lockSet) add(lock *filesys.FileLock, relock func() (*filesys.FileLock, error)) {
	s.held, s.relock = append(s.held, lock), append(s.relock, relock)
}

// start checks the lock files at each interval, until Close.
func (s *lockSet) start(goroutines *component.Goroutines, interval time.Duration, log *slog.Logger) {
	s.stop = goroutines.Start(context.Background(), func(ctx context.Context) {
		for pace.Sleep(ctx, interval) {
			s.replaceDeleted(log)
		}
	})
}

func (s *lockSet) replaceDeleted(log *slog.Logger) {
	for i, lost := range s.held {
		if lost.IsIntact() {
			continue
		}
		lock, err := s.relock[i]()
		if err != nil {
			log.Warn("a lock file was deleted, and cannot be created again", "file", lost.Path(), "error", err)
			continue
		}
		log.Warn("a lock file or its directory was deleted, and has been created again", "file", lost.Path())
		_ = lost.Close() // its file is gone
		s.held[i] = lock
	}
}

// Close releases the locks of a set that has been started.
func (s *lockSet) Close() error {
	s.stop()
	return s.held.Close()
}
