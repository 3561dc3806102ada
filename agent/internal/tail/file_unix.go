//go:build unix

package tail

import (
	"io/fs"
	"os"
	"syscall"
)

func openFile(path string) (*os.File, fileID, error) {
	// Opening would block if a pipe has just taken the name.
	handle, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fileID{}, err
	}
	info, err := handle.Stat()
	if err != nil {
		_ = handle.Close() // the first error says more
		return nil, fileID{}, err
	}
	return handle, idOf(info), nil
}

func idAt(_ string, info fs.FileInfo) (fileID, error) { return idOf(info), nil }

func idOf(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{Device: uint64(stat.Dev), Inode: stat.Ino} //nolint:unconvert // Dev's type varies by system
}

// isDeleted reports whether the open file has no name left.
func isDeleted(handle *os.File) bool {
	info, err := handle.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}
