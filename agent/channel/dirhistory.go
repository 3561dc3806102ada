package channel

import (
	"path/filepath"
	"slices"

	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/seglog"
)

// recordDirs records the folders that the channel is opening, and warns of
// earlier ones that still hold events. It also forgets those that have drained.
func (c *core) recordDirs(fsys seglog.FS, opening ...string) {
	c.editDirHistory(fsys, func(history []string) []string {
		earlier := slices.DeleteFunc(history, func(dir string) bool { return slices.Contains(opening, dir) })
		for _, dir := range earlier {
			c.log.Warn("this channel left events in a folder that it no longer has: "+
				"list it in the dataDirs of a file channel to deliver them", "folder", filepath.Dir(dir))
		}
		return slices.Concat(earlier, opening)
	})
}

// pruneDirHistory only forgets the folders that have drained.
func (c *core) pruneDirHistory(fsys seglog.FS) { c.editDirHistory(fsys, slices.Clone) }

func (c *core) editDirHistory(fsys seglog.FS, edit func([]string) []string) {
	if c.stateDir == "" {
		return
	}
	// The trail only serves a warning, so it must not keep a channel from draining.
	if err := storage.WriteDirHistory(c.stateDir, edit(storage.ReadDirHistory(fsys, c.stateDir))); err != nil {
		c.log.Warn("cannot record the channel's folders", "error", err)
	}
}
