package rpcclient

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"
)

// dialName connects to a name, which is resolved at every dial.
func (o *options) dialName(ctx context.Context, network, address string) (net.Conn, error) {
	if o.resolver == nil {
		return o.dial(ctx, network, address)
	}
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := lookUp(ctx, o.resolver, name)
	for i, found := range addresses {
		var conn net.Conn
		if conn, err = dialWithShare(ctx, o.dial, network, withPort(found, port), len(addresses)-i); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// withPort adds port to an address from a resolver, unless it has its own.
func withPort(address, port string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(address, port)
}

// dialWithShare leaves time for the other addresses, in case this one does not respond.
func dialWithShare(ctx context.Context, dial DialFunc, network, address string, addressesLeft int) (net.Conn, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(addressesLeft))
		defer cancel()
	}
	return dial(ctx, network, address)
}

// lookUp returns at least one address, or an error.
func lookUp(ctx context.Context, resolver Resolver, name string) ([]string, error) {
	if _, err := netip.ParseAddr(name); err == nil {
		return []string{name}, nil
	}
	addresses, err := resolver.LookupHost(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case len(addresses) == 0:
		return nil, errors.New("lookup " + name + ": no addresses")
	default:
		return addresses, nil
	}
}
