package storage

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// A fileLock is a lock that can tell when someone has deleted its file.
type fileLock struct {
	path string
	held io.Closer
	info fs.FileInfo
	// relock locks path again, and creates its directory if need be.
	relock func() (*fileLock, error)
	// removeOnClose is whether Close removes the file.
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

// A Starter starts a goroutine that a WaitGroup waits for.
type Starter = func(*sync.WaitGroup, func())

// A lockSet holds locks, and takes them again if their files are deleted. An
// operator may delete a whole directory. And a Flume that was refused deletes its
// lock file as it exits, and would get in at its second try.
type lockSet struct {
	locks   []*fileLock
	stopped chan struct{}
	running sync.WaitGroup
}

func newLockSet() *lockSet { return &lockSet{stopped: make(chan struct{})} }

func (k *lockSet) start(start Starter, interval time.Duration, log *slog.Logger) {
	start(&k.running, func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-k.stopped:
				return
			case <-ticker.C:
				k.relock(log)
			}
		}
	})
}

func (k *lockSet) relock(log *slog.Logger) {
	for i, lost := range k.locks {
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
		k.locks[i] = lock
	}
}

// Close releases the locks, the last first.
func (k *lockSet) Close() (err error) {
	close(k.stopped)
	k.running.Wait()
	for _, lock := range slices.Backward(k.locks) {
		err = errors.Join(err, lock.Close())
	}
	return err
}
