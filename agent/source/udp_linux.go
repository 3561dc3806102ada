package source

import (
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

// kernelDrops returns how many datagrams the kernel has dropped at socket, mostly
// because its buffer was full.
func kernelDrops(socket *net.UDPConn) (drops int64, known bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, false
	}
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	var errno unix.Errno
	err = raw.Control(func(fd uintptr) {
		//nolint:gosec // package unix has no call for this option
		_, _, errno = unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_MEMINFO,
			uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	})
	return int64(info[unix.SK_MEMINFO_DROPS]), err == nil && errno == 0
}
