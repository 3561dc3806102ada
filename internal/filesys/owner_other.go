//go:build !unix

package filesys

import "io/fs"

// uidOf finds none where new files take their folder's permissions.
func uidOf(fs.FileInfo) (uid int, known bool) { return 0, false }
