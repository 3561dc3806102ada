package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

// dirHistoryFile, in a channel's state directory, lists the data directories in which
// the channel may have events, one per line. It lets the agent warn when the
// configuration no longer lists one of them.
const dirHistoryFile = "folders.v1"

// ReadDirHistory returns the data directories recorded in a channel's directory that still hold
// a log in fsys.
func ReadDirHistory(fsys seglog.FS, channelDir string) (dirs []string) {
	text, _ := os.ReadFile(filepath.Join(channelDir, dirHistoryFile)) // usually there is none
	for line := range strings.Lines(string(text)) {
		dir := strings.TrimSuffix(line, "\n")
		if exists, _ := seglog.Exists(fsys, dir); exists {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// WriteDirHistory records dirs in a channel's directory. Without any, it leaves nothing behind.
func WriteDirHistory(channelDir string, dirs []string) error {
	path := filepath.Join(channelDir, dirHistoryFile)
	if len(dirs) > 0 {
		text := strings.Join(dirs, "\n") + "\n"
		if old, _ := os.ReadFile(path); string(old) == text {
			return nil // on a full disk, writing it again would empty it
		}
		if err := os.MkdirAll(channelDir, 0o700); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(text), 0o600)
	}
	err := os.Remove(path)
	switch {
	case err == nil:
		filesys.RemoveIfEmpty(channelDir)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}
