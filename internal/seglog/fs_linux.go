package seglog

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync leaves out the file's times, which would cost a write to the journal.
func (f osFile) Sync() error {
	for {
		switch err := unix.Fdatasync(int(f.Fd())); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}

// Deleted asks only for the link count. Once a file's times have been read, the kernel
// updates them at the very next write, which slows each put by a tenth.
func (f osFile) Deleted() bool {
	var stat unix.Statx_t
	return unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_NLINK, &stat) == nil && stat.Nlink == 0
}
