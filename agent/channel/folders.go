package channel

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/internal/filelock"
	"example.com/millrace/internal/seglog"
)

// subfolder keeps the channel's files apart from whatever else a data folder has.
const subfolder = "millrace"

// flumeFile matches the names that Flume's file channel writes.
var flumeFile = regexp.MustCompile(`^(log-[0-9]+(\.meta.*)?|checkpoint(\.meta)?|inflightputs|inflighttakes|in_use\.lock)$`)

// folders are the places that a file channel's keys name.
type folders struct {
	dataDirs      string
	checkpointDir string

	data []string // dataDirs, as absolute paths
}

func (f *folders) keys() []config.Key {
	return []config.Key{
		config.String(&f.dataDirs, "dataDirs", "Folders, separated by commas. The channel writes to the first that holds "+
			"its events, or else to the first. The default is `.flume/file-channel/data` in the home folder."),
		config.String(&f.checkpointDir, "checkpointDir", "Only checked for Flume's files: the checkpoint is kept with "+
			"the data."),
	}
}

func (f *folders) configure(setup *component.Setup) error {
	for dir := range strings.SplitSeq(f.dataDirs, ",") {
		if dir = strings.TrimSpace(dir); dir == "" {
			continue
		}
		if strings.HasPrefix(dir, "~") {
			setup.Warn("dataDirs", "has a ~, which is not the home folder here, nor in Flume")
		}
		path, err := filepath.Abs(dir)
		if err != nil {
			return &config.ConfigError{Key: "dataDirs", Value: dir, Err: err}
		}
		if !slices.Contains(f.data, path) {
			f.data = append(f.data, path)
		}
	}
	if len(f.data) == 0 {
		home, err := os.UserHomeDir()
		if err != nil {
			return &config.ConfigError{Key: "dataDirs", Err: fmt.Errorf("not set, and %w", err), Want: "a folder"}
		}
		f.data = []string{filepath.Join(home, ".flume", "file-channel", "data")}
	}
	return f.refuseFlume()
}

// refuseFlume fails if starting would pass over events that Flume has stored.
func (f *folders) refuseFlume() error {
	err := refuseFlumeIn("checkpointDir", f.checkpointDir)
	for _, dir := range f.data {
		err = errors.Join(err, refuseFlumeIn("dataDirs", dir))
	}
	return err
}

func refuseFlumeIn(key, dir string) error {
	entries, _ := os.ReadDir(dir) // one that is absent holds nothing, and one that is unusable fails later
	for _, entry := range entries {
		if !entry.IsDir() && flumeFile.MatchString(entry.Name()) {
			return &config.ConfigError{
				Key: key, Value: dir,
				Err:  fmt.Errorf("it holds Flume's own file channel (%s), which Millrace cannot read and has left untouched", entry.Name()),
				Want: "another folder, or this one emptied once Flume has delivered its events",
			}
		}
	}
	return nil
}

// lock claims every data folder, since any of them may hold events.
func (f *folders) lock() ([]io.Closer, error) {
	if err := f.refuseFlume(); err != nil {
		return nil, err
	}
	var locks []io.Closer
	for _, dir := range f.data {
		lock, err := lockFolder(dir)
		if err != nil {
			return nil, errors.Join(err, unlock(locks))
		}
		locks = append(locks, lock)
	}
	return locks, nil
}

func lockFolder(dir string) (io.Closer, error) {
	own := filepath.Join(dir, subfolder)
	if err := (seglog.OS{}).MakeDir(own); err != nil {
		return nil, fmt.Errorf("dataDirs: %w", err)
	}
	lock, err := filelock.Lock(filepath.Join(own, "lock"))
	if errors.Is(err, filelock.ErrLocked) {
		return nil, fmt.Errorf("%s is %w by another file channel, in this agent or another: give each its own dataDirs",
			dir, filelock.ErrLocked)
	}
	return lock, err
}

func unlock(locks []io.Closer) (err error) {
	for _, lock := range locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}

// choose returns the folder to write to, and any others that hold a log. Staying
// with a log wherever it is in the list keeps its events in order.
func (f *folders) choose(fsys seglog.FS) (home string, others []string, err error) {
	var inUse []string
	for _, dir := range f.data {
		own := filepath.Join(dir, subfolder)
		exists, err := seglog.Exists(fsys, own)
		if err != nil {
			return "", nil, err
		}
		if exists {
			inUse = append(inUse, own)
		}
	}
	if len(inUse) == 0 {
		return filepath.Join(f.data[0], subfolder), nil, nil
	}
	return inUse[0], inUse[1:], nil
}
