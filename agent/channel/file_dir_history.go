package channel

import (
	"path/filepath"
	"slices"

	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/seglog"
)

// recordDirs adds the directories that the channel is opening to its history, and warns
// about earlier ones that still hold events.
func (c *core) recordDirs(fsys seglog.FS, opening ...string) {
	for _, dir := range c.updateDirHistory(fsys, opening...) {
		c.log.Warn("events remain in a directory that this channel no longer uses; "+
			"list it in the dataDirs of a file channel to deliver them", "directory", filepath.Dir(dir))
	}
}

// updateDirHistory keeps in the history the directories in use, and the others that still
// hold events, which it returns. It only logs a failure: the history is used for warnings
// alone, so it must not keep a channel from draining.
func (c *core) updateDirHistory(fsys seglog.FS, inUse ...string) (others []string) {
	if c.stateDir == "" {
		return nil
	}
	others = slices.DeleteFunc(storage.ReadDirHistory(fsys, c.stateDir), func(dir string) bool { return slices.Contains(inUse, dir) })
	if err := storage.WriteDirHistory(c.stateDir, slices.Concat(others, inUse)); err != nil {
		c.log.Warn("cannot record the channel's data directories", "error", err)
	}
	return others
}
