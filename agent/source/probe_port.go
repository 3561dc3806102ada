package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"example.com/millrace/agent/component"
)

// expiresSoon is how long before a certificate expires the probe adds a note.
const expiresSoon = 30 * 24 * time.Hour

// errAddressInUseOnWindows is WSAEADDRINUSE, which is not [syscall.EADDRINUSE].
const errAddressInUseOnWindows = syscall.Errno(10048)

// errBound aborts an attempt to listen after the bind has succeeded.
var errBound = errors.New("bound")

func (p *udpPort) Probe(ctx context.Context) []component.Finding {
	return []component.Finding{probeAddress(ctx, "udp", p.withPort(p.port))}
}

func (p *tcpPort) Probe(ctx context.Context) (findings []component.Finding) {
	for _, port := range p.ports {
		findings = append(findings, probeAddress(ctx, "tcp", p.withPort(port)))
	}
	if p.tls == nil {
		return findings
	}
	// Configure has read the stores, and would have refused an expired certificate.
	for _, identity := range p.tls.Certificates {
		leaf := identity.Leaf
		found := component.Finding{Target: fmt.Sprintf("keystore, for %s until %s", leaf.Subject, leaf.NotAfter.Format(time.DateOnly))}
		if time.Until(leaf.NotAfter) < expiresSoon {
			found.Note = "the certificate expires within 30 days"
		}
		findings = append(findings, found)
	}
	return findings
}

// probeAddress binds a socket and never listens on it: a sender that connected
// to the probe would believe that its events were delivered.
func probeAddress(ctx context.Context, network, address string) component.Finding {
	listen := net.ListenConfig{Control: bindOnly}
	var err error
	if network == "udp" {
		_, err = listen.ListenPacket(ctx, network, address)
	} else {
		_, err = listen.Listen(ctx, network, address)
	}
	found := component.Finding{Target: "listening on " + network + " " + address}
	switch {
	case errors.Is(err, errBound):
	case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, errAddressInUseOnWindows):
		found.Note = "the port is in use, as expected while Flume still runs"
	default:
		found.Err = cmp.Or(errors.Unwrap(err), err)
	}
	return found
}

// bindOnly always fails, with errBound if the address is usable. It gets the socket
// with the family and the options that a real listener would have.
func bindOnly(network, address string, socket syscall.RawConn) error {
	local, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	ip, port := local.Addr(), int(local.Port())
	var target syscall.Sockaddr
	switch {
	case strings.HasSuffix(network, "4"):
		target = &syscall.SockaddrInet4{Port: port, Addr: ip.As4()}
	case ip.IsUnspecified():
		target = &syscall.SockaddrInet6{Port: port}
	default:
		scoped := &syscall.SockaddrInet6{Port: port, Addr: ip.As16()}
		if link, err := net.InterfaceByName(ip.Zone()); err == nil {
			scoped.ZoneId = uint32(link.Index)
		}
		target = scoped
	}
	result := errBound
	err = socket.Control(func(fd uintptr) {
		if err := callBind(syscall.Bind, fd, target); err != nil {
			result = err
		}
	})
	if err != nil {
		return err
	}
	return result
}

// callBind hides that a socket is an int on Unix and a handle on Windows.
func callBind[Socket ~int | ~uintptr](bind func(Socket, syscall.Sockaddr) error, fd uintptr, to syscall.Sockaddr) error {
	return bind(Socket(fd), to)
}
