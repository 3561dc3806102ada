package component

import (
	"net"
	"strconv"
	"strings"
)

// A Listener describes a port that a component will open. See [Setup].Listens.
type Listener struct {
	// Host is a name or an address. Empty means all addresses.
	Host string
	Port int
	// Authenticated is whether clients must prove who they are, as with a password or
	// a certificate. A filter on their addresses does not count.
	Authenticated bool
	// Remedy says how to turn authentication on, as in "set auth.token". It is empty if
	// the protocol has none.
	Remedy string
}

// Address returns the host and port as [net.Listen] takes them.
func (l Listener) Address() string {
	return net.JoinHostPort(strings.Trim(l.Host, "[]"), strconv.Itoa(l.Port))
}
