package filesys

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// MakeDir is [MakeDirMode] for directories that are private to the user.
func MakeDir(dir string) error { return MakeDirMode(dir, 0o700) }

// MakeDirMode is like [os.MkdirAll], and the new directories survive a power cut.
func MakeDirMode(dir string, mode fs.FileMode) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return os.MkdirAll(dir, mode) // which fails unless it is a directory
	}
	if err := MakeDirMode(parent, mode); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, mode); err != nil {
		return err
	}
	return SyncDir(parent)
}

// RemoveIfEmpty removes a directory that has no entries, and leaves anything else.
// [os.Remove] would also remove a symbolic link to a directory that is in use.
func RemoveIfEmpty(dir string) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		_ = os.Remove(dir) // fails, as intended, unless it is empty
	}
}

// SyncDir makes the names in a directory durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call, and NTFS journals names
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // some shared and user-space file systems have no such operation
	}
	return err
}
