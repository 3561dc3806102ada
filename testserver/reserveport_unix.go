//go:build unix

package testserver

import (
	"net/netip"
	"syscall"
)

// reservePort keeps the system from giving a stopped server's port to a test that
// runs alongside. A socket that is bound and does not listen still refuses
// connections. If binding fails, the port is simply not reserved.
func reservePort(address string) (release func()) {
	addr := netip.MustParseAddrPort(address) // it came from a listener
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return func() {}
	}
	syscall.CloseOnExec(fd)
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	_ = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())})
	return func() { _ = syscall.Close(fd) }
}
