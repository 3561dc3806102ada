package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/millrace/agent/internal/access"
	"example.com/millrace/internal/filesys"
)

// local is the file system of file:// paths.
type local struct{}

func (local) reach(context.Context) error { return nil }

func (local) stat(_ context.Context, path string) (fs.FileInfo, error) { return os.Stat(path) }

func (local) checkWritable(_ context.Context, folder string) error { return access.MakeFolder(folder) }

func (l local) makeFolder(ctx context.Context, folder string) error {
	parent := filepath.Dir(folder)
	err := os.Mkdir(folder, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != folder {
		if err = l.makeFolder(ctx, parent); err == nil {
			err = os.Mkdir(folder, 0o777)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolderOf(folder)
}

func (local) create(_ context.Context, path string) (output, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &localFile{file: file}, nil
}

func (local) reclaim(context.Context, string) error { return nil }

func (local) truncate(_ context.Context, path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Sync(), file.Close())
}

func (local) rename(_ context.Context, from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncFolderOf(to)
}

func (local) remove(_ context.Context, path string) error { return os.Remove(path) }

func (local) disconnect() {}

func syncFolderOf(path string) error { return filesys.SyncDir(filepath.Dir(path)) }

type localFile struct {
	file *os.File
	size int64
}

func (f *localFile) append(_ context.Context, data []byte) error {
	if _, err := f.file.Write(data); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	if f.size == 0 {
		if err := syncFolderOf(f.file.Name()); err != nil {
			return err
		}
	}
	f.size += int64(len(data))
	// A write succeeds even if nobody can read it any more.
	info, err := os.Stat(f.file.Name())
	if err == nil && info.Size() != f.size {
		return fmt.Errorf("another program changed %s", f.file.Name())
	}
	return err
}

func (f *localFile) close(context.Context) error {
	if err := f.file.Close(); err != nil {
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	return nil
}

func (f *localFile) abandon() { _ = f.file.Close() }
