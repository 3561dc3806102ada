//go:build !linux

package tail

import "os"

// creationTime returns 0, for not known. The usual file systems of macOS and Windows do not
// reuse a file's number, so it is not needed there.
func creationTime(*os.File) int64 { return 0 }
