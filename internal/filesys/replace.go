package filesys

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace leaves path with either its old content or data, even after a power
// cut. It writes draft first, which must be in the same folder. A file that
// exists keeps its mode, and a new one gets mode.
func Replace(path, draft string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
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
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}
