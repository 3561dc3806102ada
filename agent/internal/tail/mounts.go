package tail

import (
	"os"
	"path/filepath"
)

// A mountCache tells a file system that is not mounted from a file that was deleted. For
// each directory that is empty or missing it has the device that is there now, and
// for any other 0.
type mountCache map[string]uint64

// lacks reports whether the file system that had the file id at path is not there.
// Another device alone would not show that: a reboot can renumber it, and an overlay's
// files need not have their directory's.
func (c mountCache) lacks(path string, id fileID) bool {
	dir := filepath.Dir(path)
	device, known := c[dir]
	if !known {
		device = deviceIfVacant(dir)
		c[dir] = device
	}
	return device != 0 && id.Device != 0 && device != id.Device // Flume records no device
}

func deviceIfVacant(dir string) uint64 {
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
