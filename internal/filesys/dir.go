package filesys

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
