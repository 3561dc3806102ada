package backlog

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

// A DiskBacked channel keeps events in its state directory and, if it is a file channel,
// in data directories that may also be Flume's. Other channels are skipped.
type DiskBacked interface {
	DirsOnDisk() flumechannel.Dirs
}

// DirOf returns the directory to which a channel writes, given its own state directory.
func DirOf(channel component.Channel, stateDir string) string {
	if onDisk, ok := channel.(DiskBacked); ok && len(onDisk.DirsOnDisk().Data) > 0 {
		active, _, _ := storage.ChooseLogDir(seglog.OS{}, onDisk.DirsOnDisk().Data) // it is only shown
		return active
	}
	return stateDir
}

// InDataDirs reports whether logDir, by any path, is the log in one of a channel's data
// directories.
func InDataDirs(channel component.Channel, logDir string) bool {
	onDisk, ok := channel.(DiskBacked)
	log, _ := os.Stat(logDir) // IsAt is false for a directory that is gone
	return ok && slices.ContainsFunc(onDisk.DirsOnDisk().Data, func(dir string) bool { return filesys.IsAt(storage.LogDir(dir), log) })
}

// OfAgent finds the events of the agent that p describes: those of its channels, and
// those that it has left in directories that no channel uses. If there are names, it
// keeps only the channels with those names.
func OfAgent(log *slog.Logger, p *loader.Plan, names ...string) (*Inspection, error) {
	stateDir, channels := p.StateDir, p.Channels
	return inspect(log, func(in *Inspection) error {
		if err := in.lockShared(stateDir); err != nil {
			return err
		}
		for _, c := range channels {
			if err := in.addChannel(c); err != nil {
				return err
			}
		}
		if err := in.addUnclaimed(stateDir, len(channels) > 0); err != nil {
			return err
		}
		for _, dir := range storage.SiblingsOfSameName(stateDir) {
			// An agent that is running delivers its own events.
			if err := in.addUnclaimed(dir, len(channels) > 0); err != nil && !errors.Is(err, filesys.ErrLocked) {
				log.Warn("cannot check for events left by another agent with this name: its state directory is unreadable", "error", err)
			}
		}
		return in.keepOnly(names)
	})
}

func (in *Inspection) addChannel(c *loader.Channel) error {
	onDisk, ok := c.Component.(DiskBacked)
	if !ok {
		in.log.Info("skipping a channel whose type is not file or memory", "channel", c.Name)
		return nil
	}
	dirs := onDisk.DirsOnDisk()
	if len(dirs.Data) == 0 { // a memory channel
		return in.addLog(Place{Channel: c.Name, Dir: c.StateDir})
	}
	if storage.Absent(dirs.Data...) {
		in.log.Warn("the data directory does not exist: "+storage.AbsentHint, "channel", c.Name, "directory", dirs.Data[0])
	}
	active, others, err := storage.ChooseLogDir(seglog.OS{}, dirs.Data)
	if err != nil {
		return err
	}
	saved, err := seglog.Exists(seglog.OS{}, c.StateDir)
	if err != nil {
		return err
	}
	if saved {
		others = slices.Insert(others, 0, c.StateDir)
	}
	for _, dir := range append(others, active) {
		if err := in.addLog(Place{Channel: c.Name, Dir: dir}); err != nil {
			return err
		}
	}
	return in.addFlume(Place{Channel: c.Name}, dirs)
}

// addUnclaimed adds the events that an agent's state directory holds or points to, and
// that have not been found yet. They are marked as unclaimed only if the agent has
// configured channels.
func (in *Inspection) addUnclaimed(stateDir string, configured bool) error {
	if err := in.lockShared(stateDir); err != nil {
		return err
	}
	left, err := storage.Channels(stateDir)
	if err != nil {
		return err
	}
	for _, c := range left {
		for _, dir := range c.Logs() {
			if err := in.addLog(Place{Channel: c.Name, Dir: dir, Unclaimed: configured}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Inspection) keepOnly(names []string) error {
	if len(names) == 0 {
		return nil
	}
	var known []string
	for _, b := range in.Backlogs {
		known = append(known, b.Channel)
	}
	slices.Sort(known)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no file or memory channel %q: want one of %q", name, slices.Compact(known))
		}
	}
	in.Backlogs = slices.DeleteFunc(in.Backlogs, func(b Backlog) bool { return !slices.Contains(names, b.Channel) })
	return nil
}
