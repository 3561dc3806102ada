package loader

import (
	"net/netip"
	"strings"

	"example.com/millrace/agent/component"
)

// IsExposed reports whether other hosts could use l without authenticating. No name is
// looked up, so any but localhost counts as reachable.
func IsExposed(l component.Listener) bool {
	host := strings.Trim(l.Host, "[]")
	ip, _ := netip.ParseAddr(host) // the zero address is not loopback
	return !l.Authenticated && !ip.IsLoopback() && !strings.EqualFold(host, "localhost")
}

// An Exposure is a listener for which [IsExposed] is true.
type Exposure struct {
	// Key is the prefix of its component's keys.
	Key string
	// Address shows nothing that came from outside the file.
	Address string
	Remedy  string
}

func (l *loader) noteListener(s *section, listener component.Listener) {
	if IsExposed(listener) {
		l.exposures = append(l.exposures, Exposure{Key: s.prefix, Address: l.secretsOf(s).mask(listener.Address()), Remedy: listener.Remedy})
	}
}
