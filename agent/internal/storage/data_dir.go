package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/millrace/internal/seglog"
)

// MovesFile is written in a [StagingDir] once the import there is complete.
const MovesFile = "moves.v1"

// AbsentHint is advice for a channel whose data directories are [Absent]. That is normal
// for a new channel, but for an old one it means that its events are elsewhere.
const AbsentHint = "if this channel has run before, in Millrace or in Flume, use the same user and working directory as then"

// LogDir returns the subdirectory of the data directory dir that holds the channel's own
// files.
func LogDir(dir string) string { return filepath.Join(dir, "millrace") }

// StagingDir returns the directory, in the channel's [LogDir], that holds an import from
// Flume until it is complete.
func StagingDir(logDir string) string { return filepath.Join(logDir, "takeover") }

// Exists reports whether path is known to exist. A broken symbolic link counts.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Absent reports whether none of dirs exists.
func Absent(dirs ...string) bool {
	return !slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := os.Stat(dir)
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// ChooseLogDir returns the directory to write to, and any others that hold a log. It
// prefers a directory that already holds a log, wherever that is in the list, to keep
// the events in order.
func ChooseLogDir(fsys seglog.FS, data []string) (active string, others []string, err error) {
	var inUse []string
	for _, dir := range data {
		logDir := LogDir(dir)
		exists, err := seglog.Exists(fsys, logDir)
		if err != nil {
			return "", nil, err
		}
		if exists {
			inUse = append(inUse, logDir)
		}
	}
	if len(inUse) == 0 {
		return LogDir(data[0]), nil, nil
	}
	return inUse[0], inUse[1:], nil
}

// NearestExisting returns path, or else the closest of its parents that exists.
func NearestExisting(path string) string {
	for !Exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}
