package source

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"example.com/millrace/agent/internal/thishost"
	"example.com/millrace/agent/source/internal/ipfilter"
	"example.com/millrace/event"
)

const (
	syslogClientTTL  = 5 * time.Minute
	syslogMaxClients = 10_000
)

// syslogClients makes the headers that name a sender, and caches them so that
// a name is not looked up for each message.
type syslogClients struct {
	ipHeader, nameHeader string
	resolver             thishost.Resolver

	mu      sync.Mutex // guards the fields below
	cache   map[netip.Addr]event.Headers
	expires time.Time
}

// headers returns headers that the caller must not change.
func (c *syslogClients) headers(ctx context.Context, peer netip.Addr) event.Headers {
	if c.ipHeader == "" && c.nameHeader == "" {
		return nil
	}
	peer = peer.Unmap()
	headers, ok := c.cached(peer)
	if ok {
		return headers
	}
	if c.ipHeader != "" {
		headers.Set(c.ipHeader, ipfilter.JavaText(peer))
	}
	if c.nameHeader != "" {
		headers.Set(c.nameHeader, c.name(ctx, peer))
	}
	if ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cache[peer] = headers
	}
	return headers
}

func (c *syslogClients) cached(peer netip.Addr) (event.Headers, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := time.Now(); now.After(c.expires) || len(c.cache) > syslogMaxClients {
		c.cache, c.expires = map[netip.Addr]event.Headers{}, now.Add(syslogClientTTL)
	}
	headers, ok := c.cache[peer]
	return headers, ok
}

func (c *syslogClients) name(ctx context.Context, peer netip.Addr) string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return ipfilter.NameOf(ctx, c.resolver, peer)
}
