package filesys

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
)

var (
	// ErrLocked means that someone else holds the lock.
	ErrLocked = errors.New("already in use")
	// ErrCannotTell means that the system does not say whether a file is open.
	ErrCannotTell = errors.New("the system cannot tell whether it is running")
)

// A FileLock is a lock that is held on a file. Nil stands for no lock.
type FileLock struct {
	file          *os.File
	info          fs.FileInfo
	removeOnClose bool
}

// Lock takes the lock at path without waiting, and holds it until the result is
// closed. It creates the file if necessary, but not its directory.
//
// The file stays behind: if it were removed, two users could each lock a
// different file of the same name.
func Lock(path string) (*FileLock, error) {
	return openAndLock(path, os.O_RDWR|os.O_CREATE, 0o600, lockExclusive)
}

// LockSoon is [Lock] with a few retries, for a file that [IsLocked] may briefly hold.
func LockSoon(path string) (*FileLock, error) {
	tries := backoff.WithMaxRetries(backoff.NewConstantBackOff(20*time.Millisecond), 5)
	return backoff.RetryWithData(func() (*FileLock, error) { return Lock(path) }, tries)
}

// LockShared excludes [Lock], but not another LockShared. The file must exist, and need only
// be readable.
func LockShared(path string) (*FileLock, error) { return openAndLock(path, os.O_RDONLY, 0, lockShared) }

// IsLocked reports whether someone holds [Lock] at path, by taking the shared lock for an
// instant. It creates no file.
func IsLocked(path string) bool {
	lock, err := LockShared(path)
	_ = lock.Close()
	return errors.Is(err, ErrLocked)
}

func openAndLock(path string, flag int, mode fs.FileMode, lock func(*os.File) error) (*FileLock, error) {
	file, err := os.OpenFile(path, flag, mode)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = lock(file)
	}
	if err != nil {
		_ = file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return &FileLock{file: file, info: info}, nil
}

// Path returns the path of the lock file.
func (l *FileLock) Path() string { return l.file.Name() }

// IsIntact is false once the lock file has been deleted or replaced.
func (l *FileLock) IsIntact() bool { return l != nil && IsAt(l.Path(), l.info) }

// RemoveOnClose makes Close delete the lock file too, if it is intact.
func (l *FileLock) RemoveOnClose() { l.removeOnClose = true }

// Close unlocks first, because closing alone may take effect late: a child
// process shares the file between its fork and its exec.
func (l *FileLock) Close() error {
	if l == nil {
		return nil
	}
	var removeErr error
	if l.removeOnClose && l.IsIntact() {
		removeErr = os.Remove(l.Path())
	}
	err := errors.Join(unlock(l.file), l.file.Close())
	if removeErr != nil {
		removeErr = os.Remove(l.Path()) // Windows removes no open file
	}
	return errors.Join(err, removeErr)
}

// Locks are released together, the last first.
type Locks []*FileLock

// Close releases them all, even if some fail.
func (s Locks) Close() (err error) {
	for _, lock := range slices.Backward(s) {
		err = errors.Join(err, lock.Close())
	}
	return err
}
