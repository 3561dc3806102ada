//go:build unix

package filesys

import (
	"io/fs"
	"syscall"
)

func uidOf(info fs.FileInfo) (uid int, known bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, false
	}
	return int(stat.Uid), true
}
