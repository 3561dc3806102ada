//go:build unix

package seglog

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Free implements [FS].
func (OS) Free(dir string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // the types differ among systems
}

// IsDiskFull reports whether err is for lack of space or quota.
func IsDiskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
