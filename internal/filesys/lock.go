package filesys

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/cenkalti/backoff/v4"
)

var (
	// ErrLocked means that someone else holds the lock.
	ErrLocked = errors.New("already in use")
	// ErrCannotTell means that the system does not say whether a file is open.
	ErrCannotTell = errors.New("the system cannot tell whether it is running")
)

// Lock takes the lock at path without waiting, and holds it until the result is
// closed. It creates the file if necessary, but not its directory.
//
// The file stays behind: if it were removed, two users could each lock a
// different file of the same name.
func Lock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return hold(file, exclusive)
}

// LockSoon is [Lock] with a few retries, for a file that [IsLocked] may briefly hold.
func LockSoon(path string) (io.Closer, error) {
	tries := backoff.WithMaxRetries(backoff.NewConstantBackOff(20*time.Millisecond), 5)
	return backoff.RetryWithData(func() (io.Closer, error) { return Lock(path) }, tries)
}

// LockShared excludes [Lock], but not another LockShared. The file must exist, and need only
// be readable.
func LockShared(path string) (io.Closer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return hold(file, shared)
}

// IsLocked reports whether someone holds the lock at path, by taking it for an
// instant. It creates no file.
func IsLocked(path string) bool {
	if _, err := os.Stat(path); err != nil {
		return false
	}
	lock, err := Lock(path)
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, ErrLocked)
}

func hold(file *os.File, kind lockKind) (io.Closer, error) {
	if err := lock(file, kind); err != nil {
		_ = file.Close()
		return nil, &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	return held{file}, nil
}

type held struct{ file *os.File }

// Close unlocks first, because closing alone may take effect late: a child
// process shares the file between its fork and its exec.
func (h held) Close() error { return errors.Join(unlock(h.file), h.file.Close()) }

// Locks are released together, in order.
type Locks []io.Closer

// Close releases them all, even if some fail.
func (s Locks) Close() (err error) {
	for _, lock := range s {
		err = errors.Join(err, lock.Close())
	}
	return err
}
