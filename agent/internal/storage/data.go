package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/millrace/internal/seglog"
)

// MovesFile is in a [StagingDir] once that is whole.
const MovesFile = "moves.v1"

// AbsentHint is for a channel whose data folders are [Absent]. That is right for a
// new one, and otherwise hides its events.
const AbsentHint = "if this channel has run before, under Flume too, use the same user and working folder"

// LogDir returns the subfolder that keeps the channel's files apart from whatever else
// the data folder dir has.
func LogDir(dir string) string { return filepath.Join(dir, "millrace") }

// StagingDir returns the folder, in the channel's [LogDir], that holds an import until it is whole.
func StagingDir(logDir string) string { return filepath.Join(logDir, "takeover") }

// Exists reports whether path is known to be taken, even by a broken link.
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

// ChooseLogDir returns the folder to write to, and any others that hold a log. Staying
// with a log wherever it is in the list keeps its events in order.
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
