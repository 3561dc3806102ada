package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/internal/filelock"
	"example.com/millrace/internal/seglog"
)

// These are in each agent's own folder.
const (
	lockFile       = "lock"
	deadLetterFile = "dead-letter.jsonl"
	channelsFolder = "channels"
)

// probeSize is more than a file system keeps without a block of its own.
const probeSize = 8 << 10

// DefaultStateDir returns the folder below which agents keep their state unless
// told otherwise: $STATE_DIRECTORY, which systemd sets, or else
// ~/.local/state/millrace.
func DefaultStateDir() (string, error) {
	if dirs := filepath.SplitList(os.Getenv("STATE_DIRECTORY")); len(dirs) > 0 {
		return dirs[0], nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no default state folder (%w): name one, with --state-dir or STATE_DIRECTORY", err)
	}
	return filepath.Join(home, ".local", "state", "millrace"), nil
}

// claimStateDir makes and locks an agent's folder. It proves now that the folder
// can be written, since finding that out at the stop would lose events.
func claimStateDir(dir string) (io.Closer, error) {
	lock, err := lockWritable(dir)
	switch {
	case errors.Is(err, filelock.ErrLocked):
		return nil, fmt.Errorf("another agent of this name is running from the same configuration and state folder: %w", err)
	case err != nil:
		return nil, fmt.Errorf("the state folder cannot be written; name another with --state-dir or STATE_DIRECTORY: %w", err)
	}
	return lock, nil
}

func lockWritable(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Another agent may hold the lock for an instant, to see whether this one runs.
	tries := backoff.WithMaxRetries(backoff.NewConstantBackOff(20*time.Millisecond), 5)
	lock, err := backoff.RetryWithData(func() (io.Closer, error) { return filelock.Lock(filepath.Join(dir, lockFile)) }, tries)
	if err != nil {
		return nil, err
	}
	probe := filepath.Join(dir, "probe")
	if err := errors.Join(os.WriteFile(probe, make([]byte, probeSize), 0o600), os.RemoveAll(probe)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// reportUnclaimed warns of channels' folders that no running agent will deliver
// from: those of channels that this agent no longer has, and those of agents that
// are not running, such as this one when it had its file elsewhere.
func (a *Agent) reportUnclaimed() {
	own := filepath.Join(a.stateDir, channelsFolder)
	for _, folder := range usedFolders(own) {
		if !slices.ContainsFunc(a.flow.channels, func(c *channel) bool { return c.stateDir == folder }) {
			a.log.Warn("saved events belong to a channel that the configuration no longer has: add a channel of that name to deliver them",
				"folder", folder)
		}
	}
	root := filepath.Dir(a.stateDir)
	agents, _ := os.ReadDir(root)
	for _, entry := range agents {
		dir := filepath.Join(root, entry.Name())
		folders := usedFolders(filepath.Join(dir, channelsFolder))
		if dir == a.stateDir || len(folders) == 0 || isRunning(dir) {
			continue
		}
		for _, folder := range folders {
			a.log.Warn("saved events belong to an agent that is not running, or had its configuration at another path: "+
				"start it as before to deliver them", "folder", folder)
		}
	}
}

// usedFolders lists the folders in dir that hold a save and can be read.
func usedFolders(dir string) (folders []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		folder := filepath.Join(dir, entry.Name())
		if saved, _ := seglog.Exists(seglog.OS{}, folder); saved {
			folders = append(folders, folder)
		}
	}
	return folders
}

// isRunning reports whether an agent holds the state folder dir. It creates no
// file, since dir may not be an agent's at all.
func isRunning(dir string) bool {
	path := filepath.Join(dir, lockFile)
	if _, err := os.Stat(path); err != nil {
		return false
	}
	lock, err := filelock.Lock(path)
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, filelock.ErrLocked)
}
