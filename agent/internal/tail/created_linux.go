package tail

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// creationTime returns when the open file was created, in nanoseconds since 1970, or 0 if
// that is not known. It tells apart two files that have had the same inode number.
func creationTime(handle *os.File) int64 {
	var stat unix.Statx_t
	err := unix.Statx(int(handle.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
}
