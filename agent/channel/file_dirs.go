package channel

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/takeover"
	"example.com/millrace/config"
)

// A dirConfig holds the directories that a file channel's keys name.
type dirConfig struct {
	dataDirs      string
	checkpointDir string
	backupDir     string

	// The same as absolute paths, with their defaults.
	flumechannel.Dirs
}

func (f *dirConfig) keys() []config.Key {
	return []config.Key{
		config.String(&f.dataDirs, "dataDirs", "Directories, separated by commas. The channel writes to the first directory that already contains "+
			"its events or, if none does, to the first in the list. The default is `.flume/file-channel/data` in the home directory."),
		config.String(&f.checkpointDir, "checkpointDir", "Where Flume keeps its checkpoint, which is needed to import Flume's events. This channel's "+
			"own checkpoint is kept with its data. The default is `.flume/file-channel/checkpoint` in the home directory."),
		config.String(&f.backupDir, "backupCheckpointDir", "Where Flume keeps the backup of its checkpoint, which is needed to import Flume's events."),
	}
}

func (f *dirConfig) configure(setup *component.Setup) error {
	for dir := range strings.SplitSeq(f.dataDirs, ",") {
		dir = strings.TrimSpace(dir)
		if dir == "" {
			continue
		}
		if strings.HasPrefix(dir, "~") {
			setup.Warn("dataDirs", "has a ~, which neither Millrace nor Flume expands to the home directory")
		}
		path, err := filepath.Abs(dir)
		if err != nil {
			return &config.ConfigError{Key: "dataDirs", Value: dir, Err: err}
		}
		if !slices.Contains(f.Data, path) {
			f.Data = append(f.Data, path)
		}
	}
	home, homeErr := os.UserHomeDir()
	defaults := filepath.Join(home, ".flume", "file-channel")
	if len(f.Data) == 0 {
		if homeErr != nil {
			return &config.ConfigError{Key: "dataDirs", Err: fmt.Errorf("not set, and %w", homeErr), Want: "a directory"}
		}
		f.Data = []string{filepath.Join(defaults, "data")}
	}
	f.Checkpoint, f.Backup = absolute(f.checkpointDir), absolute(f.backupDir)
	if f.Checkpoint == "" && homeErr == nil {
		f.Checkpoint = filepath.Join(defaults, "checkpoint")
	}
	if f.Backup == f.Checkpoint {
		f.Backup = ""
	}
	if err := takeover.CheckFormat(f.Data); err != nil {
		return &config.ConfigError{Key: "dataDirs", Err: err}
	}
	return nil
}

// absolute leaves an empty path empty.
func absolute(path string) string {
	if full, err := filepath.Abs(path); path != "" && err == nil {
		return full
	}
	return path
}
