// Package thishost finds this machine's address and full name as Java does.
package thishost

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Timeout bounds each call of [Address] and [FullName].
const Timeout = 2 * time.Second

// A Resolver is the part of a [net.Resolver] that is used here.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

// Address returns the address of the host called name. With an error it returns
// a network interface's address, which may serve instead.
func Address(r Resolver, name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	addr, err := lookUp(ctx, r, name)
	if err != nil {
		return interfaceAddress(), err
	}
	return addr, nil
}

// FullName returns the name that belongs to the address of the host called name.
// With an error it returns name.
func FullName(r Resolver, name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	addr, err := lookUp(ctx, r, name)
	if err != nil {
		return name, err
	}
	names, err := r.LookupAddr(ctx, addr)
	if len(names) == 0 {
		return name, errors.Join(errors.New("reverse DNS lookup found no name"), err)
	}
	return strings.TrimSuffix(names[0], "."), nil
}

func lookUp(ctx context.Context, r Resolver, name string) (string, error) {
	addrs, err := r.LookupNetIP(ctx, "ip", name)
	if len(addrs) == 0 {
		return "", errors.Join(errors.New("DNS lookup found no address"), err)
	}
	return preferIPv4(addrs), nil
}

// interfaceAddress returns the loopback address if it finds no better.
func interfaceAddress() string {
	all, _ := net.InterfaceAddrs()
	var addrs []netip.Addr
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			addrs = append(addrs, prefix.Addr())
		}
	}
	if len(addrs) == 0 {
		return "127.0.0.1"
	}
	return preferIPv4(addrs)
}

func preferIPv4(addrs []netip.Addr) string {
	i := slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is4() })
	return addrs[max(i, 0)].Unmap().String()
}
