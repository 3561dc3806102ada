package storage

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

// dataRelockInterval is well below the time that Flume takes to start.
const dataRelockInterval = 250 * time.Millisecond

// CheckOwner fails if the process is root and another user has run this channel, or
// Flume's, in the data directory.
func CheckOwner(dir string) error {
	paths := []string{LogDir(dir)}
	files, _ := flumechannel.DataFiles(dir) // the takeover reports a directory that cannot be listed
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return filesys.CheckOwnerIfRoot(paths...)
}

// LockData locks every data directory, since any of them may hold events. It also takes
// Flume's lock on each, so that Flume cannot start there.
func LockData(data []string, log *slog.Logger, goroutines *component.Goroutines) (io.Closer, error) {
	for _, dir := range data {
		if err := CheckOwner(dir); err != nil {
			return nil, err
		}
	}
	set := &lockSet{}
	for _, dir := range data {
		lock, err := lockLogDir(dir)
		if err != nil {
			return nil, errors.Join(err, set.held.Close())
		}
		set.add(lock, func() (*filesys.FileLock, error) { return lockLogDir(dir) })
	}
	hasFiles, err := flumechannel.HasLogs(data...)
	if err != nil {
		return nil, errors.Join(err, set.held.Close())
	}
	for _, dir := range data {
		lock, err := lockOutFlume(dir, hasFiles)
		switch {
		case err == nil:
			set.add(lock, func() (*filesys.FileLock, error) { return lockOutFlume(dir, true) })
		case hasFiles || errors.Is(err, filesys.ErrLocked):
			return nil, errors.Join(err, set.held.Close())
		default: // such as a full disk, which must not keep the channel from draining
			log.Warn("cannot lock a data directory to keep Flume out of it; continuing without that lock", "error", err)
		}
	}
	set.start(goroutines, dataRelockInterval, log)
	return set, nil
}

// LockCheckpoints locks the checkpoint directories that hold Flume's files. They are
// needed only for a takeover, and channels may share them otherwise.
func LockCheckpoints(f flumechannel.Dirs) (locks filesys.Locks, err error) {
	for _, dir := range []string{f.Checkpoint, f.Backup} {
		files, err := flumechannel.CheckpointFiles(dir)
		if err != nil {
			return nil, errors.Join(err, locks.Close())
		}
		if len(files) == 0 || slices.Contains(f.Data, dir) {
			continue
		}
		lock, err := lockOutFlume(dir, true)
		if err != nil {
			return nil, errors.Join(err, locks.Close())
		}
		locks = append(locks, lock)
	}
	return locks, nil
}

func lockLogDir(dir string) (*filesys.FileLock, error) {
	logDir := LogDir(dir)
	if err := filesys.MakeDir(logDir); err != nil {
		return nil, fmt.Errorf("dataDirs: %w", err)
	}
	lock, err := filesys.Lock(filepath.Join(logDir, seglog.LockName))
	if errors.Is(err, filesys.ErrLocked) {
		return nil, fmt.Errorf("%s is %w by another file channel, in this agent or another: "+
			"stop the other agent, or give each its own dataDirs", dir, filesys.ErrLocked)
	}
	return lock, err
}
