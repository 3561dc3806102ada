package connections

import (
	"time"

	"golang.org/x/sys/unix"
)

// SendIdleTime returns how long ago the peer last accepted data. Only the kernel
// knows, since its send buffer may hold many seconds' worth.
func (c *Conn) SendIdleTime() (idle time.Duration, known bool) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, false
	}
	var (
		info    *unix.TCPInfo
		infoErr error
	)
	err = raw.Control(func(fd uintptr) { info, infoErr = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) })
	// An emulated kernel may leave every field at zero.
	if err != nil || infoErr != nil || info.Bytes_acked == 0 {
		return 0, false
	}
	// Neither is enough alone: data is still sent to a dead peer, and a peer that has
	// stopped reading still sends ACKs.
	return time.Duration(max(info.Last_data_sent, info.Last_ack_recv)) * time.Millisecond, true
}
