// Package filelock keeps two users, in one process or several, from working in
// the same folder. The system drops a lock when its process ends, however that
// happens, so a crash leaves nothing to clean up.
package filelock

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// ErrLocked means that someone else holds the lock.
var ErrLocked = errors.New("already in use")

// Lock takes the lock at path without waiting, and holds it until the result is
// closed. It creates the file if need be, but not its folder.
//
// The file stays behind: if it were removed, two users could each lock a
// different file of the same name.
func Lock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(file); err != nil {
		_ = file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return held{file}, nil
}

type held struct{ file *os.File }

// Close unlocks first, because closing alone may take effect late: a child
// process shares the file between its fork and its exec.
func (h held) Close() error { return errors.Join(unlock(h.file), h.file.Close()) }
