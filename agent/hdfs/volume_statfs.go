//go:build linux || darwin

package hdfs

import (
	"path/filepath"
	"syscall"
)

// volumeOf returns the top directory that shares its space with dir, which need not
// exist: a mount point, the top of a project quota, or else the root.
func volumeOf(dir string) string {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		var inner, outer syscall.Statfs_t
		if syscall.Statfs(dir, &inner) != nil || syscall.Statfs(parent, &outer) != nil {
			continue
		}
		// Under a project quota, the size is the quota's. That of a pool varies a little.
		if inner.Fsid != outer.Fsid || inner.Blocks < outer.Blocks/10*9 {
			break
		}
	}
	return dir
}
