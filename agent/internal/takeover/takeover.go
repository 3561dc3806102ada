// Package takeover imports the events of Flume's file channel into the Millrace file
// channel that is started on the same directories.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

// progressInterval is how often the log says how far an import has come.
const progressInterval = 5 * time.Second

// A Takeover imports one channel. It
//
//  1. copies Flume's events to a staging directory, which a later start discards,
//  2. writes the list of Flume's files there, after which a later start resumes,
//  3. moves those files to an archive directory, and
//  4. appends the staged events to the end of the channel's log.
type Takeover struct {
	Flume flumechannel.Dirs
	// OwnCheckpoint is whether the configuration names Flume's checkpoint directory. The
	// default one may belong to any channel.
	OwnCheckpoint bool
	// Options are those of the channel's log. FS and Logger are required.
	Options  seglog.Options
	OnDamage func(flumechannel.Damage)
}

// Run carries out or finishes the takeover, if one is due. The caller holds the
// locks of the data directories.
func (t *Takeover) Run(ctx context.Context) error {
	if err := t.run(ctx); err != nil {
		return fmt.Errorf("taking over Flume's file channel: %w", withRemedy(err))
	}
	return nil
}

// withRemedy adds the remedy to an error about Flume's files.
func withRemedy(err error) error {
	switch {
	case errors.Is(err, flumechannel.ErrEncrypted), errors.Is(err, flumechannel.ErrFormat):
		return fmt.Errorf("%w: let Flume deliver its events, stop it, and empty its directories", err)
	case errors.Is(err, flumechannel.ErrMissingLog):
		return fmt.Errorf("%w: set dataDirs and checkpointDir to the values that Flume used, "+
			"or move Flume's checkpoint away to start without the events of the missing logs", err)
	case errors.Is(err, seglog.ErrNoSpace):
		return fmt.Errorf("%w: free some space, lower minimumRequiredSpace, or let Flume deliver more first", err)
	}
	return err
}

func (t *Takeover) run(ctx context.Context) error {
	present, err := flumechannel.HasLogs(t.Flume.Data...)
	if err != nil {
		return err
	}
	if present {
		locks, err := storage.LockCheckpoints(t.Flume)
		if err != nil {
			return err
		}
		defer func() { _ = locks.Close() }() // a leftover lock file blocks nobody
	}
	for _, dir := range t.Flume.Data {
		if err := t.resume(storage.LogDir(dir)); err != nil {
			return err
		}
	}
	if present, err = flumechannel.HasLogs(t.Flume.Data...); err != nil {
		return err
	}
	if !present {
		return t.checkOrphanedCheckpoint()
	}
	logDir, _, err := storage.ChooseLogDir(t.Options.FS, t.Flume.Data)
	if err != nil {
		return err
	}
	staging := storage.StagingDir(logDir)
	moves, err := t.prepare(ctx, logDir)
	if err != nil {
		return errors.Join(err, os.RemoveAll(staging))
	}
	if err := moves.save(staging); err != nil {
		return err
	}
	return t.finish(logDir, moves)
}

// prepare stages Flume's events, and returns the moves that are to follow. It leaves
// Flume's files as they are.
func (t *Takeover) prepare(ctx context.Context, logDir string) (moves, error) {
	moves, err := planMoves(t.Flume)
	if err != nil {
		return nil, err
	}
	t.Options.Logger.Info("taking over Flume's file channel", "directories", t.Flume.Data)
	backlog, err := flumechannel.Open(ctx, t.Flume)
	if err != nil {
		return nil, err
	}
	if backlog.NoCheckpoint != nil {
		t.Options.Logger.Warn("Flume has no usable checkpoint; replaying all of its logs, so some delivered events may be repeated",
			"cause", backlog.NoCheckpoint)
	}
	if err := t.checkSpace(ctx, backlog, logDir); err != nil {
		return nil, err
	}
	// Nobody waits for a single record, so syncs are left to the end of a segment.
	options := t.Options
	options.SyncInterval = time.Hour
	continuation, err := seglog.OpenContinuation(logDir, storage.StagingDir(logDir), options)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	lastProgress := began
	err = backlog.Read(ctx, func(events []event.Event) error {
		if time.Since(lastProgress) >= progressInterval {
			lastProgress = time.Now()
			status := continuation.Status()
			t.Options.Logger.Info("importing Flume's events", "events", status.Events, "bytes", status.Bytes, "max_total_bytes", backlog.LogBytes)
		}
		return continuation.Append(events)
	}, t.OnDamage)
	if err := errors.Join(err, continuation.Close()); err != nil {
		return nil, err
	}
	t.Options.Logger.Info("imported Flume's events", "events", continuation.Status().Events, "never_committed", backlog.Uncommitted,
		"took", time.Since(began).Round(time.Millisecond))
	return moves, nil
}

// checkSpace refuses an import that cannot fit, before that fills the disk.
func (t *Takeover) checkSpace(ctx context.Context, backlog *flumechannel.Backlog, logDir string) error {
	free, err := t.Options.FS.Free(logDir)
	if err != nil || free-t.Options.MinFree >= backlog.LogBytes {
		return nil //nolint:nilerr // if free space is unknown, a full disk still fails the import
	}
	var need int64
	err = backlog.Read(ctx, func(events []event.Event) error {
		for i := range events {
			need += int64(events[i].Size() + 2*len(events[i].Headers) + 2) // and a byte for each length
		}
		return nil
	}, nil)
	if err == nil && need > 0 && free-t.Options.MinFree < need {
		err = fmt.Errorf("%w: the events need %d bytes, %d must stay free, and %s has %d",
			seglog.ErrNoSpace, need, t.Options.MinFree, filepath.Dir(logDir), free)
	}
	return err
}

// resume finishes or discards an interrupted takeover in logDir.
func (t *Takeover) resume(logDir string) error {
	staging := storage.StagingDir(logDir)
	moves, err := loadMoves(staging)
	if err != nil {
		return err
	}
	if moves == nil {
		return os.RemoveAll(staging)
	}
	files, err := flumechannel.DataFiles(t.Flume.Data...)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(files, moves.omits) {
		t.Options.Logger.Info("finishing an interrupted takeover of Flume's file channel", "directory", filepath.Dir(logDir))
		return t.finish(logDir, moves)
	}
	// Flume has run since, so what it has now needs a takeover of its own.
	if moves.movedNoLog() {
		return t.removeStaging(staging)
	}
	t.Options.Logger.Warn("Flume ran during an interrupted takeover: some events may be delivered twice", "directory", filepath.Dir(logDir))
	return t.finish(logDir, nil)
}

// finish can be repeated from any point.
func (t *Takeover) finish(logDir string, moves moves) error {
	if err := moves.execute(t.Options.FS); err != nil {
		return err
	}
	for _, dir := range moves.archiveDirs() {
		t.Options.Logger.Info("moved Flume's files to an archive directory; delete it once you no longer need them", "directory", dir)
	}
	staging := storage.StagingDir(logDir)
	if err := seglog.Adopt(t.Options.FS, logDir, staging); err != nil {
		return err
	}
	return t.removeStaging(staging)
}

// removeStaging removes the list of moves first, since that list marks the staged import
// as complete.
func (t *Takeover) removeStaging(staging string) error {
	if err := t.Options.FS.Remove(filepath.Join(staging, storage.MovesFile)); err != nil {
		return err
	}
	if err := t.Options.FS.SyncDir(staging); err != nil {
		return err
	}
	return os.RemoveAll(staging)
}
