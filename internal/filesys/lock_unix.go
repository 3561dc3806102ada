//go:build unix

package filesys

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func lockShared(file *os.File) error    { return lock(file, unix.LOCK_SH) }
func lockExclusive(file *os.File) error { return lock(file, unix.LOCK_EX) }

// lock uses flock, which belongs to the open file. A POSIX record lock belongs
// to the process, and so would not keep out a second user within it.
func lock(file *os.File, kind int) error {
	err := unix.Flock(int(file.Fd()), kind|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

func unlock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_UN) }
