package storage

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"example.com/millrace/internal/seglog"
)

// A Channel is what one channel has left in an agent's folder.
type Channel struct {
	Name, Folder string
	// Saved is whether Folder itself holds events.
	Saved bool
	// Trail lists the data folders elsewhere that do.
	Trail []string
}

// Logs returns every folder with events of the channel, in the order of delivery.
func (c Channel) Logs() []string {
	if c.Saved {
		return append([]string{c.Folder}, c.Trail...)
	}
	return c.Trail
}

// Channels returns the channels that have events in or through the agent's folder
// dir. With an error it still returns those that could be read.
func Channels(dir string) (channels []Channel, err error) {
	folders, err := foldersIn(filepath.Join(dir, channelsFolder))
	for _, folder := range folders {
		c := Channel{Name: filepath.Base(folder), Folder: folder, Trail: ReadTrail(seglog.OS{}, folder)}
		if name, err := url.PathUnescape(c.Name); err == nil {
			c.Name = name
		}
		saved, fault := seglog.Exists(seglog.OS{}, folder)
		c.Saved, err = saved, errors.Join(err, fault)
		if len(c.Logs()) > 0 {
			channels = append(channels, c)
		}
	}
	return channels, err
}

// HasChannels reports whether dir has the place in which an agent keeps its channels.
func HasChannels(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, channelsFolder))
	return err == nil
}

// OwnerOf returns the agent's folder, if folder is where one of its channels would be.
func OwnerOf(folder string) (dir string, ok bool) {
	parent := filepath.Dir(folder)
	return filepath.Dir(parent), filepath.Base(parent) == channelsFolder
}

// Neighbours returns what may be the folders of other agents below the same root.
func Neighbours(dir string) []string {
	folders, _ := foldersIn(filepath.Dir(dir)) // what cannot be listed is not this user's
	own, _ := os.Stat(dir)                     // there may be none yet
	return slices.DeleteFunc(folders, func(folder string) bool {
		other, _ := os.Stat(folder)
		return os.SameFile(own, other)
	})
}

// Namesakes returns the [Neighbours] of the same name, whose files were at other paths.
func Namesakes(dir string) []string {
	return slices.DeleteFunc(Neighbours(dir), func(other string) bool { return agentOf(other) != agentOf(dir) })
}

// foldersIn follows links, and takes a missing dir for an empty one.
func foldersIn(dir string) (folders []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, _ := os.Stat(path); entry.IsDir() || info != nil && info.IsDir() {
			folders = append(folders, path)
		}
	}
	return folders, err
}
