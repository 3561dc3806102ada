//go:build !unix

package link

import "net"

// readable cannot tell here, so a closed connection is found by using it.
func readable(net.Conn) bool { return false }
