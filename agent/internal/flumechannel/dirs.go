// Package flumechannel reads the directories of Apache Flume's file channel, and never
// writes to them. It knows format 3, which Flume 1.3 to 1.11 write.
//
// [Open] works out which events are still in the channel, and [Backlog.Read] returns
// them in the order in which Flume would.
//
// The logs alone are not always enough. Flume keeps the last two logs of each data
// directory, so with several directories it can delete the record of a take while that
// of the put remains. The reader therefore starts from Flume's checkpoint, and replays
// all of the logs only if there is no valid checkpoint.
package flumechannel

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// Dirs are the directories of one file channel. Any of them may be absent.
type Dirs struct {
	// Data are the channel's dataDirs.
	Data []string
	// Checkpoint is its checkpointDir, or empty if that is not known.
	Checkpoint string
	// Backup is its backupCheckpointDir, or empty if it keeps no backup.
	Backup string
}

var (
	logName        = regexp.MustCompile(`^log-([0-9]{1,10})(\.meta|\.meta\.tmp|\.meta\.old|\.tmp)?$`)
	checkpointName = regexp.MustCompile(`^(checkpoint(\.meta|\.snappy)?|inflight(puts|takes)|backupComplete)$`)
)

// A File is a log in a data directory, or a file that describes one.
type File struct {
	Path string
	// ID is the number in the log's name.
	ID uint32
	// IsLog is false for a file that only describes the log.
	IsLog bool
}

// DataFiles returns Flume's files in data directories: oldest first, and each log
// before the files that describe it.
func DataFiles(dirs ...string) ([]File, error) {
	var files []File
	for _, dir := range dirs {
		paths, err := filesNamed(dir, logName)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			match := logName.FindStringSubmatch(filepath.Base(path))
			if id, err := strconv.ParseUint(match[1], 10, 31); err == nil {
				files = append(files, File{Path: path, ID: uint32(id), IsLog: match[2] == ""})
			}
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.ID, b.ID) })
	return files, nil
}

// HasLogs reports whether any of the data directories holds a log of Flume's. It
// does not follow that there are events left in it.
func HasLogs(dirs ...string) (bool, error) {
	files, err := DataFiles(dirs...)
	return slices.ContainsFunc(files, func(f File) bool { return f.IsLog }), err
}

// CheckpointFiles returns the paths of Flume's files in a checkpoint directory or
// its backup.
func CheckpointFiles(dir string) ([]string, error) { return filesNamed(dir, checkpointName) }

func filesNamed(dir string, name *regexp.Regexp) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() && name.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}
