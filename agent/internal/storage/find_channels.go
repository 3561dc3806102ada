package storage

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

// A Channel describes the events that one channel has left on disk.
type Channel struct {
	Name, Dir string
	// Saved is whether Dir itself holds events.
	Saved bool
	// DataLogs lists the channel's logs in data directories that still hold events.
	DataLogs []string
}

// Logs returns every directory with events of the channel, in the order of delivery.
func (c Channel) Logs() []string {
	if c.Saved {
		return append([]string{c.Dir}, c.DataLogs...)
	}
	return c.DataLogs
}

// Channels returns the channels that have events in the state directory dir, or in data
// directories recorded there. With an error it still returns those that could be read.
func Channels(dir string) (channels []Channel, err error) {
	dirs, err := subdirs(filepath.Join(dir, channelsDir))
	for _, channelDir := range dirs {
		c := Channel{Name: filepath.Base(channelDir), Dir: channelDir, DataLogs: ReadDirHistory(seglog.OS{}, channelDir)}
		if name, err := url.PathUnescape(c.Name); err == nil {
			c.Name = name
		}
		saved, problem := seglog.Exists(seglog.OS{}, channelDir)
		c.Saved, err = saved, errors.Join(err, problem)
		if len(c.Logs()) > 0 {
			channels = append(channels, c)
		}
	}
	return channels, err
}

// HasChannels reports whether dir has an agent's "channels" subdirectory.
func HasChannels(dir string) bool { return Exists(filepath.Join(dir, channelsDir)) }

// OwnerOf returns the agent's state directory, if channelDir is the path of a channel in
// one.
func OwnerOf(channelDir string) (dir string, ok bool) {
	parent := filepath.Dir(channelDir)
	return filepath.Dir(parent), filepath.Base(parent) == channelsDir
}

// Siblings returns the other directories beside the state directory dir, which may
// belong to other agents.
func Siblings(dir string) []string {
	dirs, _ := subdirs(filepath.Dir(dir)) // what cannot be listed is not this user's
	own, _ := os.Stat(dir)                // there may be none yet
	return slices.DeleteFunc(dirs, func(sibling string) bool { return filesys.IsAt(sibling, own) })
}

// SiblingsOfSameName returns the [Siblings] of agents that have the same name, but had
// their configuration files at other paths.
func SiblingsOfSameName(dir string) []string {
	return slices.DeleteFunc(Siblings(dir), func(other string) bool { return agentOf(other) != agentOf(dir) })
}

// subdirs follows links, and takes a missing dir for an empty one.
func subdirs(dir string) (dirs []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, _ := os.Stat(path); entry.IsDir() || info != nil && info.IsDir() {
			dirs = append(dirs, path)
		}
	}
	return dirs, err
}
