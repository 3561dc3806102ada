package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/millrace/internal/filesys"
)

// probeSize is more than a file system keeps without a block of its own.
const probeSize = 8 << 10

// LockState makes and locks an agent's folder. It proves now that the folder can be
// written, since finding that out at the stop would lose events. If the agent is
// running, the error wraps [filesys.ErrLocked].
func LockState(dir string) (io.Closer, error) {
	if err := filesys.CheckOwnerIfRoot(dir); err != nil {
		return nil, err
	}
	lock, err := lockWritable(dir)
	switch {
	case errors.Is(err, filesys.ErrLocked):
		return nil, fmt.Errorf("another agent of this name is running from the same configuration and state folder: %w", err)
	case err != nil:
		return nil, fmt.Errorf("the state folder cannot be written; name another with --state-dir or STATE_DIRECTORY: %w", err)
	}
	return lock, nil
}

func lockWritable(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := filesys.LockSoon(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, err
	}
	probe := filepath.Join(dir, "probe")
	if err := errors.Join(os.WriteFile(probe, make([]byte, probeSize), 0o600), os.RemoveAll(probe)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// IsUnused reports whether no agent has ever claimed the state folder dir.
func IsUnused(dir string) bool {
	_, err := os.Stat(dir)
	return errors.Is(err, fs.ErrNotExist)
}

// IsRunning reports whether an agent holds the state folder dir.
func IsRunning(dir string) bool { return filesys.IsLocked(filepath.Join(dir, lockFile)) }
