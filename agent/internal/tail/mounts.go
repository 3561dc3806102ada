package tail

import (
	"os"
	"path/filepath"
)

// A mountCache distinguishes an unmounted file system from a deleted file. For
// each directory that is empty or missing it has the device that is there now, and
// for any other 0.
type mountCache map[string]uint64

// isUnmounted reports whether the file system that had the file id at path is not mounted.
// Another device alone would not show that: a reboot can renumber it, and an overlay's
// files need not have their directory's.
func (c mountCache) isUnmounted(path string, id fileID) bool {
	dir := filepath.Dir(path)
	device, known := c[dir]
	if !known {
		device = deviceIfEmpty(dir)
		c[dir] = device
	}
	return device != 0 && id.Device != 0 && device != id.Device // Flume records no device
}

func deviceIfEmpty(dir string) uint64 {
	if open, err := os.Open(dir); err == nil {
		names, _ := open.Readdirnames(1) // an error gives none
		_ = open.Close()                 // it was only read
		if len(names) > 0 {
			return 0
		}
	}
	nearest, info, err := nearestDirectory(dir)
	if err != nil {
		return 0
	}
	id, _ := idAt(nearest, info) // an error gives device 0
	return id.Device
}
