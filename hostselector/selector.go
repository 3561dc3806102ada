// Package hostselector describes the agents that a client may send to, and lets
// a program choose their order.
package hostselector

import (
	"net"
	"strconv"
)

// HostInfo describes one agent.
type HostInfo struct {
	// Name is the entry in the hosts key: a name, or the address itself.
	Name string
	// Host is a DNS name or an IP address, without brackets. It is empty for
	// a program's own client under a decorator.
	Host string
	Port int
	// AllAddresses marks a dns:/// entry, which stands for every address of
	// Host. Each of those becomes a HostInfo with the same Name.
	AllAddresses bool
}

// Address returns host:port.
func (h HostInfo) Address() string { return net.JoinHostPort(h.Host, strconv.Itoa(h.Port)) }

// String returns the address, or the name if there is none.
func (h HostInfo) String() string {
	if h.Host == "" {
		return h.Name
	}
	return h.Address()
}

// A HostSelector chooses the order in which one call tries the hosts. It needs
// no backoff of its own: hosts that are backing off are not passed to it.
type HostSelector interface {
	// OrderHosts rearranges usable, which comes in the order of the hosts key,
	// so that the best host is first. It is called concurrently, on every
	// call, and must neither block nor keep the slice.
	OrderHosts(usable []HostInfo)
}

// Func makes a [HostSelector] of a function.
type Func func(usable []HostInfo)

// OrderHosts calls f.
func (f Func) OrderHosts(usable []HostInfo) { f(usable) }
