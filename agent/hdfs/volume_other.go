//go:build !linux && !darwin

package hdfs

import "path/filepath"

// volumeOf returns the top directory that is known to share its space with dir.
func volumeOf(dir string) string { return filepath.VolumeName(dir) + "/" }
