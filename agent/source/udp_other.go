//go:build !linux

package source

import "net"

func kernelDrops(*net.UDPConn) (drops int64, known bool) { return 0, false }
