// Package access checks whether this process could use a path, without creating,
// changing or reading anything there. Each error names the path that failed, which
// may be a parent directory.
package access

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A Mode is what is to be done with a path. Modes combine with |.
type Mode uint32

// The modes, whose values are those of access(2).
const (
	search Mode = 1 << iota
	Write       // a file's content, or a directory's entries
	Read
)

var (
	errIsDir      = errors.New("is a directory")
	errNotDir     = errors.New("not a directory")
	errBrokenLink = errors.New("is a broken symbolic link")
)

// File returns nil if path exists, is not a directory, and allows mode.
func File(path string, mode Mode) error { return check(path, mode) }

// Dir returns nil if path is a directory that allows mode.
func Dir(path string, mode Mode) error { return check(path, mode|search) }

// MakeDir returns nil if path is a directory that can be read and written, or if
// [os.MkdirAll] could make it.
func MakeDir(path string) error {
	path = filepath.Clean(path)
	for mode := Read | Write; ; mode = Write {
		err, parent := Dir(path, mode), filepath.Dir(path)
		if !errors.Is(err, fs.ErrNotExist) || parent == path {
			return err
		}
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s: %w", path, errBrokenLink)
		}
		path = parent
	}
}

// ReplaceFile returns nil if path can be read, if it exists, and if a new
// file can be made beside it, along with any missing directories.
func ReplaceFile(path string) error {
	if err := File(path, Read); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return MakeDir(filepath.Dir(path))
}

// check expects a directory if mode includes search, and otherwise a file.
func check(path string, mode Mode) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err)) // without the name of the system call
	case info.IsDir() && mode&search == 0:
		return fmt.Errorf("%s: %w", path, errIsDir)
	case !info.IsDir() && mode&search != 0:
		return fmt.Errorf("%s: %w", path, errNotDir)
	}
	for _, step := range []struct {
		mode Mode
		verb string
	}{{search, "enter"}, {Read, "read"}, {Write, "write to"}} {
		if mode&step.mode == 0 {
			continue
		}
		if err := allows(path, step.mode); err != nil {
			return fmt.Errorf("cannot %s %s: %w", step.verb, path, err)
		}
	}
	return nil
}
