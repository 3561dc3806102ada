//go:build !linux

package filesys

import "runtime"

// LockAsJava takes the usual lock, which on these systems excludes Java's. If
// alone is set, no other process may have the file open, which only Windows can detect.
func LockAsJava(path string, alone bool) (*FileLock, error) {
	if alone && runtime.GOOS != "windows" {
		return nil, ErrCannotTell
	}
	return Lock(path)
}

// CheckUnused returns nil if no process has an existing lock file open for writing.
func CheckUnused(string) error { return ErrCannotTell }
