package storage

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

const stateRelockInterval = time.Second

// LockState makes and locks an agent's state directory, and makes it again if it is
// deleted. It checks now that the directory may be written, since finding that out at
// the stop would lose events. If the agent is running, the error wraps
// [filesys.ErrLocked].
func LockState(dir string, log *slog.Logger) (io.Closer, error) {
	if err := filesys.CheckOwnerIfRoot(dir); err != nil {
		return nil, err
	}
	lock, err := lockWritable(dir)
	switch {
	case errors.Is(err, filesys.ErrLocked):
		return nil, fmt.Errorf("another agent of this name is running from the same configuration and state directory: %w", err)
	case err != nil:
		return nil, fmt.Errorf("the state directory cannot be written; choose another with --state-dir or STATE_DIRECTORY: %w", err)
	}
	set := &lockSet{}
	set.add(lock, func() (*filesys.FileLock, error) { return lockWritable(dir) })
	set.start(new(component.Goroutines), stateRelockInterval, log)
	return set, nil
}

func lockWritable(dir string) (*filesys.FileLock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := filesys.LockSoon(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, err
	}
	// A full disk must not prevent the start: draining the channels may be what frees it.
	probe := filepath.Join(dir, "probe")
	if err := errors.Join(os.WriteFile(probe, nil, 0o600), os.RemoveAll(probe)); err != nil && !seglog.IsDiskFull(err) {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// IsRunning reports whether an agent holds the state directory dir.
func IsRunning(dir string) bool { return filesys.IsLocked(filepath.Join(dir, lockFile)) }
