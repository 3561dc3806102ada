//go:build !linux

package filesys

import (
	"io"
	"runtime"
)

// LockAsJava takes the usual lock, which on these systems excludes Java's. With
// alone, nobody else may have the file open, which the lock shows only on Windows.
func LockAsJava(path string, alone bool) (io.Closer, error) {
	if alone && runtime.GOOS != "windows" {
		return nil, ErrCannotTell
	}
	return Lock(path)
}

// CheckUnused is nil if nobody has an existing lock file open for writing.
func CheckUnused(string) error { return ErrCannotTell }
