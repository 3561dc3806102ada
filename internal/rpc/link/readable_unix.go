//go:build unix

package link

import (
	"errors"
	"net"
	"syscall"
)

// readable reports whether a read from conn would return at once, with data,
// the end of the stream or an error.
func readable(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	var peekErr error
	// Control, unlike Read, ignores a deadline that has passed. Go's sockets
	// are non-blocking, so this does not wait.
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, peekErr = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	})
	return err != nil || !errors.Is(peekErr, syscall.EAGAIN)
}
