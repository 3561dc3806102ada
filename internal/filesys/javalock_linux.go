package filesys

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// LockAsJava takes a record lock, since Linux keeps those apart from flock's. It is
// an open file description lock, so closing another descriptor does not release it.
// If alone is set, it also fails when another process has the file open.
func LockAsJava(path string, alone bool) (*FileLock, error) {
	const mode = 0o666 // as Java makes it, and it stays empty
	return openAndLock(path, os.O_RDWR|os.O_CREATE, mode, func(file *os.File) error {
		err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		switch {
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES):
			return ErrLocked
		case err == nil && alone:
			return tryLease(file, unix.F_WRLCK)
		}
		return err
	})
}

// CheckUnused returns nil if no process has an existing lock file open for writing.
func CheckUnused(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return tryLease(file, unix.F_RDLCK)
}

// tryLease detects other processes that have a file open, in any container, since Linux
// then grants no lease. The caller must own the file, or have CAP_LEASE.
func tryLease(file *os.File, kind int) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, kind)
	switch {
	case errors.Is(err, unix.EAGAIN):
		return ErrLocked
	case err != nil:
		return ErrCannotTell
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err
}
