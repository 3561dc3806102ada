package seglog

import (
	"errors"
	"syscall"

	"golang.org/x/sys/windows"
)

// Free implements [FS].
func (OS) Free(dir string) (int64, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

// Deleted is false, since Windows does not delete a file that is open.
func (osFile) Deleted() bool { return false }

// IsDiskFull reports whether err is for lack of space or quota.
func IsDiskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, syscall.ENOSPC)
}
