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
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/pace"
)

// A FileLock is a lock that can tell when someone has deleted its file. Nil stands for no lock.
type FileLock struct {
	path string
	held io.Closer
	info fs.FileInfo
	// relock locks path again, and creates its directory if need be. Only a lockSet uses it.
	relock        func() (*FileLock, error)
	removeOnClose bool
}

// LockFile is [filesys.Lock] for a FileLock.
func LockFile(path string) (*FileLock, error) {
	held, err := filesys.Lock(path)
	if err != nil {
		return nil, err
	}
	return newFileLock(path, held, nil)
}

func newFileLock(path string, held io.Closer, relock func() (*FileLock, error)) (*FileLock, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.Join(err, held.Close())
	}
	return &FileLock{path: path, held: held, info: info, relock: relock}, nil
}

// IsIntact is false once the lock file has been deleted or replaced.
func (l *FileLock) IsIntact() bool {
	return l != nil && filesys.IsAt(l.path, l.info)
}

// Close releases the lock.
func (l *FileLock) Close() error {
	if l == nil {
		return nil
	}
	if !l.removeOnClose || !l.IsIntact() {
		return l.held.Close()
	}
	if err := os.Remove(l.path); err == nil {
		return l.held.Close()
	}
	return errors.Join(l.held.Close(), os.Remove(l.path)) // Windows removes no open file
}

// A lockSet holds locks, and takes them again if their files are deleted. That happens
// when an operator deletes a directory. It also happens when Flume fails to get its
// lock: it deletes the lock file as it exits, and a second start would succeed.
type lockSet struct {
	locks []*FileLock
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
		if lost.IsIntact() {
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
