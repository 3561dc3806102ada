package filesys

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace leaves path with either its old content or data, even after a power
// cut. It writes the temporary file first, which must be in the same directory. A file that
// exists keeps its mode, and a new one gets mode.
func Replace(path, temporary string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil {
		_ = file.Chmod(old.Mode()) // if not, its owner can still read it
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// IsAt reports whether path still leads to file, which may have been moved, deleted or replaced.
func IsAt(path string, file fs.FileInfo) bool {
	there, err := os.Stat(path)
	return err == nil && os.SameFile(there, file)
}
