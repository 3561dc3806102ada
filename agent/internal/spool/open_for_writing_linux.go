package spool

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// writersOf asks for a read lease, which the kernel refuses while any program has
// the file open for writing. Only the file's owner and root may ask.
func writersOf(f *os.File) writers {
	fd := f.Fd()
	var fs unix.Statfs_t
	if unix.Fstatfs(int(fd), &fs) != nil {
		return unknownWriters
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
	default:
		return unknownWriters // NFS and SMB refuse leases for reasons of their own
	}
	_, err := unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		_, _ = unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_UNLCK) // closing the file also ends it
		return noWriters
	case errors.Is(err, unix.EAGAIN):
		return someWriter
	default:
		return unknownWriters
	}
}
