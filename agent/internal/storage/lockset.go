package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/pace"
)

// A fileLock is a lock that can tell when someone has deleted its file.
type fileLock struct {
	path string
	held io.Closer
	info fs.FileInfo
	// relock locks path again, and creates its directory if need be.
	relock        func() (*fileLock, error)
	removeOnClose bool
}

func newFileLock(path string, held io.Closer, relock func() (*fileLock, error)) (*fileLock, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.Join(err, held.Close())
	}
	return &fileLock{path: path, held: held, info: info, relock: relock}, nil
}

func (l *fileLock) intact() bool {
	info, err := os.Stat(l.path)
	return err == nil && os.SameFile(info, l.info)
}

func (l *fileLock) Close() error {
	if !l.removeOnClose || !l.intact() || os.Remove(l.path) == nil {
		return l.held.Close()
	}
	return errors.Join(l.held.Close(), os.Remove(l.path)) // Windows removes no open file
}

// A lockSet holds locks, and takes them again if their files are deleted. That happens
// when an operator deletes a directory. It also happens when Flume fails to get its
// lock: it deletes the lock file as it exits, and a second start would succeed.
type lockSet struct {
	locks []*fileLock
	stop  func() // nil before start
}

// start checks the lock files at each interval, until Close.
func (s *lockSet) start(goroutines *component.Goroutines, interval time.Duration, log *slog.Logger) {
	s.stop = goroutines.Start(context.Background(), func(ctx context.Context) {
		for pace.Sleep(ctx, interval) {
			s.relock(log)
		}
	})
}

func (s *lockSet) relock(log *slog.Logger) {
	for i, lost := range s.locks {
		if lost.intact() {
			continue
		}
		lock, err := lost.relock()
		if err != nil {
			log.Warn("a lock file was deleted, and cannot be created again", "file", lost.path, "error", err)
			continue
		}
		log.Warn("a lock file or its directory was deleted, and has been created again", "file", lost.path)
		_ = lost.held.Close() // its file is gone
		s.locks[i] = lock
	}
}

// Close releases the locks, the last first.
func (s *lockSet) Close() (err error) {
	if s.stop != nil {
		s.stop()
	}
	for _, lock := range slices.Backward(s.locks) {
		err = errors.Join(err, lock.Close())
	}
	return err
}
