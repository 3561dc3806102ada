package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"example.com/millrace/internal/filesys"
)

const (
	cannotLock = "cannot keep Flume out of a data folder"
	// relockInterval is well below the time that Flume takes to start.
	relockInterval = 250 * time.Millisecond
)

// FlumeLock returns the path of Flume's lock file in one of its folders.
func FlumeLock(dir string) string { return filepath.Join(dir, "in_use.lock") }

// CheckFlumeStopped looks at Flume's lock file in dir, and changes nothing. If Flume
// is running there, the error wraps [filesys.ErrLocked]. Any other means that it may be.
func CheckFlumeStopped(dir string) error {
	if !Exists(FlumeLock(dir)) {
		return nil
	}
	return explainLock(dir, filesys.CheckUnused(FlumeLock(dir)))
}

// A flumeLock keeps Flume out of a folder.
//
// Flume's own hold on the file is not to be relied on. It tests its lock through a
// second descriptor, and on Unix, closing that drops the lock. What remains is that
// a running Flume has the file open.
type flumeLock struct {
	path string
	held io.Closer
	info fs.FileInfo
}

// lockOutFlume takes the lock. If Flume has files in the channel, it also makes
// sure that Flume has stopped.
func lockOutFlume(dir string, hasFiles bool) (*flumeLock, error) {
	l := &flumeLock{path: FlumeLock(dir)}
	hadLock := Exists(l.path)
	var err error
	if l.held, err = filesys.LockAsJava(l.path, hasFiles && hadLock); err != nil {
		return nil, explainLock(dir, err)
	}
	if l.info, err = os.Stat(l.path); err != nil {
		return nil, errors.Join(err, l.held.Close())
	}
	return l, nil
}

func explainLock(dir string, err error) error {
	path := FlumeLock(dir)
	switch {
	case errors.Is(err, filesys.ErrLocked):
		return fmt.Errorf("%s is %w by Flume: stop it first or, if it is not running, delete %s", dir, filesys.ErrLocked, path)
	case errors.Is(err, filesys.ErrCannotTell):
		return fmt.Errorf("%s has Flume's lock file, and %w: once Flume has stopped, delete %s", dir, err, path)
	}
	return err
}

func (l *flumeLock) intact() bool {
	info, err := os.Stat(l.path)
	return err == nil && os.SameFile(info, l.info)
}

// Close removes the file, as Flume does, since it is a sign of a crash.
func (l *flumeLock) Close() error {
	if !l.intact() || os.Remove(l.path) == nil {
		return l.held.Close()
	}
	return errors.Join(l.held.Close(), os.Remove(l.path)) // Windows removes no open file
}

// A lockKeeper takes locks again whose files have gone. A Flume that was refused
// deletes them as it exits, and would get in at its second try.
type lockKeeper struct {
	locks   []*flumeLock
	stopped chan struct{}
	running sync.WaitGroup
}

func keepFlumeOut(dirs []string, hasFiles bool, log *slog.Logger) (*lockKeeper, error) {
	k := &lockKeeper{stopped: make(chan struct{})}
	for _, dir := range dirs {
		lock, err := lockOutFlume(dir, hasFiles)
		switch {
		case err == nil:
			k.locks = append(k.locks, lock)
		case hasFiles || errors.Is(err, filesys.ErrLocked):
			return nil, errors.Join(err, k.Close())
		default: // such as a full disk, which must not keep the channel from draining
			log.Warn(cannotLock, "error", err)
		}
	}
	k.running.Go(func() {
		ticker := time.NewTicker(relockInterval)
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
	return k, nil
}

func (k *lockKeeper) relock(log *slog.Logger) {
	for i, lost := range k.locks {
		if lost.intact() {
			continue
		}
		lock, err := lockOutFlume(filepath.Dir(lost.path), true)
		if err != nil {
			log.Warn(cannotLock, "error", err)
			continue
		}
		_ = lost.held.Close() // its file is gone
		k.locks[i] = lock
	}
}

func (k *lockKeeper) Close() (err error) {
	close(k.stopped)
	k.running.Wait()
	for _, lock := range k.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}
