//go:build !unix

package filesys

import "io/fs"

// uidOf reports no owner on systems where new files take their directory's permissions.
func uidOf(fs.FileInfo) (uid int, known bool) { return 0, false }
