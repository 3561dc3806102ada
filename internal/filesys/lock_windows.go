package filesys

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func lockShared(file *os.File) error    { return lock(file, 0) }
func lockExclusive(file *os.File) error { return lock(file, windows.LOCKFILE_EXCLUSIVE_LOCK) }

func lock(file *os.File, kind uint32) error {
	flags := kind | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

func unlock(file *os.File) error {
	return windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, new(windows.Overlapped))
}
