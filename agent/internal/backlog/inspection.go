package backlog

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

// An Inspection looks at the directories of stopped channels. It writes nothing, and needs
// only read permission. Until it is closed, no agent or producer can open those directories.
type Inspection struct {
	// Backlogs are those found. Those of one channel are in the order of delivery.
	Backlogs []Backlog

	log   *slog.Logger
	locks filesys.Locks
}

// Close lets others use the directories again.
func (in *Inspection) Close() error { return in.locks.Close() }

// inspect runs find on a new Inspection, and releases its locks if find fails.
func inspect(log *slog.Logger, find func(*Inspection) error) (*Inspection, error) {
	in := &Inspection{log: log}
	if err := find(in); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

// InDirs finds the events in dirs. Each may be a file channel's data
// directory, a saved memory channel, an agent's own state directory or a producer's
// spool. Any that are Flume's make up one file channel: its data directories and its
// checkpoint directory, or the directory that has both as "data" and "checkpoint".
func InDirs(log *slog.Logger, dirs ...string) (*Inspection, error) {
	return inspect(log, func(in *Inspection) error {
		var flume flumechannel.Dirs
		for _, dir := range dirs {
			dir, err := filepath.Abs(dir)
			if err != nil {
				return err
			}
			if err := in.addDir(dir, &flume); err != nil {
				return err
			}
		}
		if len(flume.Data) == 0 && flume.Checkpoint != "" {
			return fmt.Errorf("%s has only Flume's checkpoint: give its data directories too", flume.Checkpoint)
		}
		return in.addFlume(Place{}, flume)
	})
}

// addDir adds dir if it holds Millrace's files, and records it in flume if it holds
// Flume's.
func (in *Inspection) addDir(dir string, flume *flumechannel.Dirs) error {
	isLog, err := seglog.Exists(seglog.OS{}, dir)
	if err != nil {
		return err
	}
	hasFlumeLogs, _ := flumechannel.HasLogs(dir) // it has just been listed
	if hasFlumeLogs && !slices.Contains(flume.Data, dir) {
		flume.Data = append(flume.Data, dir)
	}
	lock, err := os.Stat(filepath.Join(dir, seglog.LockName))
	hasLock := err == nil && lock.Mode().IsRegular() // all that a drained directory keeps
	switch {
	case hasLock && storage.HasChannels(dir):
		return in.addUnclaimed(dir, false)
	case hasLock, isLog:
		return in.addLog(Place{Dir: dir})
	case storage.Exists(storage.LogDir(dir)):
		return in.addDir(storage.LogDir(dir), flume)
	case hasFlumeLogs:
		return nil
	case storage.Exists(filepath.Join(dir, "data")):
		if checkpoint := filepath.Join(dir, "checkpoint"); isFlumeCheckpoint(checkpoint) {
			flume.Checkpoint = checkpoint
		}
		return in.addDir(filepath.Join(dir, "data"), flume)
	case isFlumeCheckpoint(dir):
		if flume.Checkpoint != "" && flume.Checkpoint != dir {
			return fmt.Errorf("%s and %s are both Flume checkpoints: give one channel at a time", flume.Checkpoint, dir)
		}
		flume.Checkpoint = dir
		return nil
	}
	if _, err := os.Stat(dir); err != nil {
		return err
	}
	return fmt.Errorf("%s is not the directory of a channel or a spool", dir)
}

func isFlumeCheckpoint(dir string) bool {
	files, _ := flumechannel.CheckpointFiles(dir) // one that cannot be read is reported as missing
	return len(files) > 0
}

// addLog adds a segment log's directory once. It may be empty or absent.
func (in *Inspection) addLog(b Place) error {
	if slices.ContainsFunc(in.Backlogs, func(other Backlog) bool { return other.Dir == b.Dir }) {
		return nil
	}
	owner := b.Dir
	if agent, ok := storage.OwnerOf(b.Dir); ok && !storage.Exists(filepath.Join(owner, seglog.LockName)) {
		owner = agent // a save has only its agent's lock
	}
	if err := in.lockShared(owner); err != nil {
		return err
	}
	if storage.Exists(filepath.Join(storage.StagingDir(b.Dir), storage.MovesFile)) {
		return fmt.Errorf("a takeover of Flume's file channel was interrupted in %s: start the agent to finish it", b.Dir)
	}
	in.Backlogs = append(in.Backlogs, Backlog{Place: b, log: in.log})
	return nil
}

// addFlume adds Flume's own channel, if it has any log in directories.
func (in *Inspection) addFlume(b Place, dirs flumechannel.Dirs) error {
	if present, err := flumechannel.HasLogs(dirs.Data...); !present {
		return err
	}
	for _, dir := range dirs.Data {
		if err := storage.CheckFlumeStopped(dir); errors.Is(err, filesys.ErrLocked) {
			return err
		} else if err != nil {
			in.log.Warn("Flume's lock file exists: if Flume is running, the output may be wrong", "file", storage.FlumeLock(dir))
		}
	}
	b.Dir, b.Flume = dirs.Data[0], true
	in.Backlogs = append(in.Backlogs, Backlog{Place: b, flume: dirs, log: in.log})
	return nil
}

// lockShared keeps an agent or producer from opening dir, and fails if one has it open.
func (in *Inspection) lockShared(dir string) error {
	lock, err := filesys.LockShared(filepath.Join(dir, seglog.LockName))
	switch {
	case err == nil:
		in.locks = append(in.locks, lock)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, filesys.ErrLocked):
		return fmt.Errorf("%s is %w by a running agent or producer: stop that process first", dir, filesys.ErrLocked)
	}
	return err
}
