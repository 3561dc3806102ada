package storage

import (
	"errors"
	"fmt"
	"path/filepath"

	"example.com/millrace/internal/filesys"
)

// FlumeLock returns the path of Flume's lock file in one of its directories.
func FlumeLock(dir string) string { return filepath.Join(dir, "in_use.lock") }

// CheckFlumeStopped looks at Flume's lock file in dir, and changes nothing. If Flume
// is running there, the error wraps [filesys.ErrLocked]. Any other means that it may be.
func CheckFlumeStopped(dir string) error {
	if !Exists(FlumeLock(dir)) {
		return nil
	}
	return explainLock(dir, filesys.CheckUnused(FlumeLock(dir)))
}

// lockOutFlume takes Flume's lock on a directory. If Flume has files in the channel,
// it also makes sure that Flume has stopped.
//
// Flume's own lock on the file is not reliable. It tests its lock through a second
// descriptor, and on Unix, closing that drops the lock. The only sign of a running Flume
// is that it has the file open.
func lockOutFlume(dir string, hasFiles bool) (*filesys.FileLock, error) {
	path := FlumeLock(dir)
	lock, err := filesys.LockAsJava(path, hasFiles && Exists(path))
	if err != nil {
		return nil, explainLock(dir, err)
	}
	lock.RemoveOnClose() // as Flume does, since the file is a sign of a crash
	return lock, nil
}

func explainLock(dir string, err error) error {
	path := FlumeLock(dir)
	switch {
	case errors.Is(err, filesys.ErrLocked):
		return fmt.Errorf("%s is %w by Flume: stop it first or, if it is not running, delete %s", dir, filesys.ErrLocked, path)
	case errors.Is(err, filesys.ErrCannotTell):
		return fmt.Errorf("%s has Flume's lock file, and %w: once Flume has stopped, delete %s", dir, filesys.ErrCannotTell, path)
	}
	return err
}
