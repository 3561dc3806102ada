package sink

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/millrace/internal/filesys"
)

// A disk has the operations on which durability rests, so that tests can watch
// them and make them fail.
type disk interface {
	// create fails with fs.ErrExist if path is taken, even by a link.
	create(path string) (diskFile, error)
	syncDir(path string) error
}

type diskFile interface {
	io.WriteCloser
	Stat() (fs.FileInfo, error)
	Sync() error
	Truncate(size int64) error
}

type osDisk struct{}

func (osDisk) create(path string) (diskFile, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (osDisk) syncDir(path string) error { return filesys.SyncDir(path) }

// makeDir is like [os.MkdirAll], and the new directories survive a power cut.
func makeDir(d disk, path string) error {
	var parents []string // of the missing directories
	for p := filepath.Clean(path); p != filepath.Dir(p); p = filepath.Dir(p) {
		if _, err := os.Stat(p); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(p))
	}
	err := os.MkdirAll(path, 0o777)
	for i := 0; i < len(parents) && err == nil; i++ {
		err = d.syncDir(parents[i])
	}
	return err
}
