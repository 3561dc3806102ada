package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"example.com/millrace/agent/internal/access"
	"example.com/millrace/internal/filesys"
)

// local is the file system of file:// paths.
type local struct{}

func (local) connect(context.Context) error { return nil }

func (local) stat(_ context.Context, path string) (fs.FileInfo, error) { return os.Stat(path) }

func (local) readAt(_ context.Context, path string, data []byte, offset int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return readFull(file, data, offset)
}

func (local) checkWritable(_ context.Context, dir string) (note string, err error) {
	return "", access.MakeDir(dir)
}

func (local) makeDir(_ context.Context, dir string) error { return filesys.MakeDirMode(dir, 0o777) }

func (local) create(_ context.Context, path string) (output, error) {
	// Without O_APPEND, a file that another program truncates would get a hole, and keep its size.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &localFile{file: file}, nil
}

func (local) recoverLease(context.Context, string) error { return nil }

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
	return syncParent(to)
}

func (local) remove(_ context.Context, path string) error { return os.Remove(path) }

// pathErrors are the system's errors that concern one path, whatever is written to it.
var pathErrors = []error{
	fs.ErrPermission, fs.ErrInvalid, syscall.ENOTDIR, syscall.EISDIR, syscall.ENAMETOOLONG,
	syscall.ELOOP, syscall.EMLINK, syscall.EILSEQ, syscall.EINVAL,
}

// volumeErrors are the errors that concern a whole volume, or everything under one quota.
var volumeErrors = []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS}

func (local) refusal(path string, err error) (limited string, refused bool) {
	if isAny(err, volumeErrors...) {
		return filepath.ToSlash(volumeOf(filepath.Dir(path))), true
	}
	return "", isAny(err, pathErrors...)
}

func (local) disconnect() {}

func syncParent(path string) error { return filesys.SyncDir(filepath.Dir(path)) }

type localFile struct {
	file   *os.File
	size   int64
	synced bool
}

func (f *localFile) write(_ context.Context, data []byte) error {
	n, err := f.file.Write(data)
	f.size += int64(n)
	return err
}

func (f *localFile) sync(context.Context) error {
	if err := f.file.Sync(); err != nil {
		return err
	}
	if !f.synced {
		if err := syncParent(f.file.Name()); err != nil {
			return err
		}
		f.synced = true
	}
	// Writes to a deleted or moved file succeed, so check that it is still at its path.
	atPath, err := os.Stat(f.file.Name())
	if err != nil {
		return err
	}
	own, err := f.file.Stat()
	if err == nil && (!os.SameFile(own, atPath) || own.Size() != f.size) {
		return errReplaced
	}
	return err
}

func (f *localFile) misplaced() error { return nil }

func (f *localFile) close(context.Context) error { return f.file.Close() }

func (f *localFile) abandon() { _ = f.file.Close() }
