package sink

import (
	"io"
	"io/fs"
	"os"

	"example.com/millrace/internal/filesys"
)

// A disk has the operations that durability depends on, so that tests can observe
// them and make them fail.
type disk interface {
	// create fails with fs.ErrExist if path exists, even as a symbolic link.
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
