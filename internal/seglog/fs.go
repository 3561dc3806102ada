package seglog

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/internal/filesys"
)

// FS is what a Log needs of a file system. Tests give it one that fails.
type FS interface {
	// MakeDir creates a directory and its parents, durably, unless they exist.
	MakeDir(dir string) error
	// List returns the files in a directory.
	List(dir string) ([]Entry, error)
	// OpenFile takes the flags of [os.OpenFile].
	OpenFile(path string, flag int) (File, error)
	Rename(from, to string) error
	Link(from, to string) error
	Remove(path string) error
	// SyncDir makes the names in a directory durable.
	SyncDir(dir string) error
	// Free returns the bytes that can still be written under dir.
	Free(dir string) (int64, error)
}

// An Entry is a file in a directory.
type Entry struct {
	Name     string
	Size     int64
	Modified time.Time
}

// A File is an open file of an [FS].
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	// Sync makes the contents and the size durable.
	Sync() error
	// Deleted reports whether the file is known to have been unlinked.
	Deleted() bool
}

// createFile opens a file for writing, and creates it if necessary. It also creates
// the log's directory, if someone has deleted that.
func (l *Log) createFile(name string) (File, error) {
	file, err := l.opts.FS.OpenFile(l.path(name), os.O_RDWR|os.O_CREATE)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := l.opts.FS.MakeDir(l.dir); err != nil {
		return nil, err
	}
	l.opts.Logger.Warn("the directory was deleted, and has been created again", "directory", l.dir)
	return l.opts.FS.OpenFile(l.path(name), os.O_RDWR|os.O_CREATE)
}

// writeFile writes content over the start of a file, and syncs it.
func (l *Log) writeFile(name string, content io.Reader) error {
	file, err := l.createFile(name)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.NewOffsetWriter(file, 0), content); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// isMissing reports whether a file of the log is known not to exist.
func (l *Log) isMissing(name string) bool {
	file, err := l.opts.FS.OpenFile(l.path(name), os.O_RDONLY)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, fs.ErrNotExist)
}

// removeFile succeeds if the file is absent afterwards.
func (l *Log) removeFile(name string) error {
	if err := l.opts.FS.Remove(l.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// OS is the real file system. What it creates is private to the user.
type OS struct{}

// MakeDir implements [FS].
func (OS) MakeDir(dir string) error { return filesys.MakeDir(dir) }

// SyncDir implements [FS].
func (OS) SyncDir(dir string) error { return filesys.SyncDir(dir) }

// List implements [FS].
func (OS) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(found))
	for _, entry := range found {
		info, err := os.Stat(filepath.Join(dir, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist): // removed meanwhile
		case err != nil:
			return nil, err
		case !info.IsDir():
			entries = append(entries, Entry{Name: entry.Name(), Size: info.Size(), Modified: info.ModTime()})
		}
	}
	return entries, nil
}

// OpenFile implements [FS].
func (OS) OpenFile(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Link implements [FS].
func (OS) Link(from, to string) error { return os.Link(from, to) }

// Remove implements [FS].
func (OS) Remove(path string) error { return os.Remove(path) }

type osFile struct{ *os.File }
