package takeover

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/internal/access"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

const (
	moveFormat = "%s %q %q\n"
	// archivePrefix begins the name of the directory, in each data directory, that gets
	// Flume's files. Flume empties and copies its checkpoint directories, so what is in
	// those goes to a data directory too.
	archivePrefix = "flume-"
)

// The kinds of move.
const (
	moveCheckpoint = "checkpoint"
	moveLog        = "log"
	moveMeta       = "meta"
)

// A move is the renaming of one of Flume's files into an archive directory.
type move struct{ kind, from, to string }

// moves are in an order that lets Flume start after any of them: the checkpoint
// before the logs that it names, and those oldest first, as Flume deletes them.
type moves []move

// planMoves lists the moves, if the directories allow them all. There is at least one log.
func planMoves(dirs flumechannel.Dirs) (moves, error) {
	files, err := flumechannel.DataFiles(dirs.Data...)
	if err != nil {
		return nil, err
	}
	archive := archiveName(dirs.Data)
	var plan moves
	for _, part := range [][2]string{{"backup", dirs.Backup}, {"checkpoint", dirs.Checkpoint}} {
		paths, err := flumechannel.CheckpointFiles(part[1])
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			plan = append(plan, move{moveCheckpoint, path, filepath.Join(dirs.Data[0], archive, part[0], filepath.Base(path))})
		}
	}
	for _, file := range files {
		m := move{moveMeta, file.Path, filepath.Join(filepath.Dir(file.Path), archive, filepath.Base(file.Path))}
		if file.IsLog {
			m.kind = moveLog
		}
		plan = append(plan, m)
	}
	for _, dir := range plan.dirs(func(m move) string { return m.from }) {
		if err := access.Dir(dir, access.Read|access.Write); err != nil {
			return nil, fmt.Errorf("cannot move Flume's files: %w", err)
		}
	}
	return plan, nil
}

// archiveName returns a name that none of dirs has yet.
func archiveName(dirs []string) string {
	for now := time.Now(); ; now = now.Add(time.Second) {
		name := archivePrefix + now.UTC().Format("20060102T150405Z")
		if !slices.ContainsFunc(dirs, func(dir string) bool { return storage.Exists(filepath.Join(dir, name)) }) {
			return name
		}
	}
}

func (plan moves) dirs(path func(move) string) (dirs []string) {
	for _, m := range plan {
		if dir := filepath.Dir(path(m)); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (plan moves) archiveDirs() []string {
	logs := slices.DeleteFunc(slices.Clone(plan), func(m move) bool { return m.kind != moveLog })
	return logs.dirs(func(m move) string { return m.to })
}

func (plan moves) save(staging string) error {
	var text []byte
	for _, m := range plan {
		text = fmt.Appendf(text, moveFormat, m.kind, m.from, m.to)
	}
	return filesys.Replace(filepath.Join(staging, storage.MovesFile), filepath.Join(staging, "unfinished"), text, 0o600)
}

// loadMoves returns nil if the staged import is not complete.
func loadMoves(staging string) (plan moves, err error) {
	entries, err := os.ReadDir(staging)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if version, ok := strings.CutPrefix(entry.Name(), "moves.v"); ok && entry.Name() != storage.MovesFile {
			return nil, &seglog.VersionError{Path: filepath.Join(staging, entry.Name()), Version: version}
		}
	}
	path := filepath.Join(staging, storage.MovesFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && len(text) == 0 {
		return nil, fmt.Errorf("%s is damaged: it is empty", path)
	}
	for line := range strings.Lines(string(text)) {
		var m move
		if _, err := fmt.Sscanf(line, moveFormat, &m.kind, &m.from, &m.to); err != nil {
			return nil, fmt.Errorf("%s is damaged in line %d: %w", path, len(plan)+1, err)
		}
		plan = append(plan, m)
	}
	return plan, err
}

// omits reports whether file is a log that the plan does not cover. Flume creates a log
// at each start, and may reuse the name of one that has already been moved.
func (plan moves) omits(file flumechannel.File) bool {
	return file.IsLog && !slices.ContainsFunc(plan, func(m move) bool { return m.from == file.Path && !storage.Exists(m.to) })
}

// movedNoLog reports whether all of Flume's logs are still in their original places.
func (plan moves) movedNoLog() bool {
	return !slices.ContainsFunc(plan, func(m move) bool { return m.kind == moveLog && (storage.Exists(m.to) || !storage.Exists(m.from)) })
}

// execute performs the moves, and skips those that are already done.
func (plan moves) execute(fsys seglog.FS) error {
	for _, m := range plan {
		if !storage.Exists(m.from) {
			continue
		}
		if err := fsys.MakeDir(filepath.Dir(m.to)); err != nil {
			return err
		}
		err := fsys.Rename(m.from, m.to)
		if err != nil && m.kind == moveCheckpoint { // its directory is often on another disk
			err = moveByCopy(fsys, m)
		}
		if err != nil {
			return err
		}
	}
	touched := slices.Concat(plan.dirs(func(m move) string { return m.to }), plan.dirs(func(m move) string { return m.from }))
	for _, dir := range touched {
		if err := fsys.SyncDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func moveByCopy(fsys seglog.FS, m move) error {
	from, err := os.Open(m.from)
	if err != nil {
		return err
	}
	to, err := fsys.OpenFile(m.to, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return errors.Join(err, from.Close())
	}
	_, err = io.Copy(io.NewOffsetWriter(to, 0), from)
	if err := errors.Join(err, from.Close(), to.Sync(), to.Close(), fsys.SyncDir(filepath.Dir(m.to))); err != nil {
		return err
	}
	return fsys.Remove(m.from)
}
