package channel

import (
	"path/filepath"
	"slices"

	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/seglog"
)

// recordDirs adds the directories that the channel is opening to its history, and warns
// about earlier ones that still hold events. Directories that have drained are removed
// from the history.
func (c *core) recordDirs(fsys seglog.FS, opening ...string) {
	if c.stateDir == "" {
		return
	}
	earlier := slices.DeleteFunc(storage.ReadDirHistory(fsys, c.stateDir), func(dir string) bool { return slices.Contains(opening, dir) })
	for _, dir := range earlier {
		c.log.Warn("events remain in a directory that this channel no longer uses; "+
			"list it in the dataDirs of a file channel to deliver them", "directory", filepath.Dir(dir))
	}
	c.writeDirHistory(slices.Concat(earlier, opening))
}

// pruneDirHistory removes the directories that hold no more events from the history.
func (c *core) pruneDirHistory(fsys seglog.FS) {
	if c.stateDir != "" {
		c.writeDirHistory(storage.ReadDirHistory(fsys, c.stateDir))
	}
}

// writeDirHistory only logs a failure. The history is used for warnings alone, so it
// must not keep a channel from draining.
func (c *core) writeDirHistory(dirs []string) {
	if err := storage.WriteDirHistory(c.stateDir, dirs); err != nil {
		c.log.Warn("cannot record the channel's data directories", "error", err)
	}
}
