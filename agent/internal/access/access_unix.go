//go:build unix

package access

import "golang.org/x/sys/unix"

// allows asks the kernel, which takes account of ACLs, capabilities and read-only
// mounts too.
func allows(path string, mode Mode) error {
	return unix.Faccessat(unix.AT_FDCWD, path, uint32(mode), unix.AT_EACCESS)
}
