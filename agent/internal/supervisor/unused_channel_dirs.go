package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"example.com/millrace/agent/internal/storage"
)

// channelsIn ignores errors, since another agent's directory may be another user's.
func channelsIn(stateDir string) []storage.Channel {
	channels, _ := storage.Channels(stateDir)
	return channels
}

// reportUnclaimed warns of channels' directories that no running agent will deliver
// from: those of channels that this agent no longer has, and those of agents that
// are not running, such as this one when it had its file elsewhere.
func (s *Supervisor) reportUnclaimed() {
	s.checkStranded()
	for _, left := range channelsIn(s.stateDir) {
		if left.Saved && !anyHasStateDir(s.flow.channels, left.Dir) {
			s.log.Warn("saved events belong to a channel that the configuration no longer has: add a channel of that name to deliver them",
				"directory", left.Dir)
		}
	}
	for _, dir := range storage.Siblings(s.stateDir) {
		for _, left := range channelsIn(dir) {
			if left.Saved && !storage.IsRunning(dir) {
				s.log.Warn("saved events belong to an agent that is not running, or whose configuration file has moved: "+
					"to deliver them, start that agent with its original name and configuration path", "directory", left.Dir)
			}
		}
	}
}

// checkNothingLeft names the directories in which an agent of this name has left
// events that no channel opens. The channels must be drained and closed.
func (s *Supervisor) checkNothingLeft() error {
	var errs []error
	for _, left := range channelsIn(s.stateDir) {
		if anyHasStateDir(s.flow.undrained(), left.Dir) {
			continue // already reported, with a better cause
		}
		if left.Saved {
			errs = append(errs, fmt.Errorf("no configured channel would deliver the events saved in %s: add a channel with the name of the one that saved them, and a sink", left.Dir))
		}
		for _, data := range left.DataLogs {
			errs = append(errs, fmt.Errorf("no configured channel would deliver the events in %s: list it in the dataDirs of a file channel with a sink", filepath.Dir(data)))
		}
	}
	for _, dir := range slices.DeleteFunc(storage.SiblingsOfSameName(s.stateDir), storage.IsRunning) {
		for _, left := range channelsIn(dir) {
			errs = append(errs, fmt.Errorf("no configured channel would deliver the events recorded in %s, left by an agent of this name "+
				"whose configuration was at another path: drain with that path too", left.Dir))
		}
	}
	return errors.Join(errs...)
}

func anyHasStateDir(channels []*channel, dir string) bool {
	return slices.ContainsFunc(channels, func(c *channel) bool { return c.StateDir == dir })
}
