package filesys

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// LockAsJava takes a record lock, since Linux keeps those apart from flock's. It is
// of the kind that belongs to the open file, so no other descriptor can drop it.
// With alone, nobody else may have the file open.
func LockAsJava(path string, alone bool) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666) // as Java makes it, and it stays empty
	if err != nil {
		return nil, err
	}
	switch err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES):
		err = ErrLocked
	case err != nil:
		err = &fs.PathError{Op: "lock", Path: path, Err: err}
	case alone:
		err = tryLease(file, unix.F_WRLCK)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// CheckUnused is nil if nobody has an existing lock file open for writing.
func CheckUnused(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return tryLease(file, unix.F_RDLCK)
}

// tryLease finds other users of a file, in any container: Linux grants no lease on
// one that they have open. It asks for the file's owner, or for CAP_LEASE.
func tryLease(file *os.File, kind int) error {
	switch _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, kind); {
	case errors.Is(err, unix.EAGAIN):
		return ErrLocked
	case err != nil:
		return ErrCannotTell
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err
}
