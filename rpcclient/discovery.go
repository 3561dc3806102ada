package rpcclient

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"example.com/millrace/hostselector"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/internal/pace"
)

const (
	refreshInterval = 30 * time.Second
	// minRefreshInterval limits DNS traffic while hosts keep failing.
	minRefreshInterval = time.Second
	firstLookupWait    = time.Second
)

// A discovery keeps a router's hosts up to date with the addresses of its dns:///
// names. Until a name has first resolved it is an ordinary host, so that calls
// fail as they would for any unknown name.
//
// The methods that a router calls do nothing on a nil discovery.
type discovery struct {
	router              *router
	resolver            Resolver
	timeout             time.Duration
	connect             func(info hostselector.HostInfo, serverName string) *host
	log                 *slog.Logger
	started             sync.Once
	firstLookupDeadline time.Time // when calls stop waiting for the first lookups

	mu     sync.Mutex // guards the hosts of groups, and keeps updates in order
	groups []*group
}

// A group is one entry of the hosts key and the hosts that it stands for.
type group struct {
	entry    hostselector.HostInfo
	hosts    []*host
	resolved chan struct{} // closed after the first lookup
	failed   pace.Signal
}

func newDiscovery(r *router, s *settings, connect func(hostselector.HostInfo, string) *host) *discovery {
	d := &discovery{
		router: r, resolver: s.resolver, timeout: s.connectTimeout, connect: connect,
		log: ownlog.NewLimited(s.logger),
	}
	if d.resolver == nil {
		d.resolver = net.DefaultResolver
	}
	for _, h := range r.hosts() {
		d.groups = append(d.groups, &group{entry: h.info, hosts: []*host{h}, resolved: make(chan struct{}), failed: pace.NewSignal()})
	}
	return d
}

// start begins watching at the first call, since New does no network I/O. Calls
// wait briefly for the first lookups, so that they can fail over among them.
func (d *discovery) start(ctx context.Context) {
	if d == nil {
		return
	}
	d.started.Do(func() {
		d.firstLookupDeadline = time.Now().Add(firstLookupWait)
		for _, g := range d.groups {
			if !g.entry.AllAddresses || !d.router.spawn(func() { d.watch(g) }) {
				close(g.resolved)
			}
		}
	})
	for _, g := range d.groups {
		select {
		case <-g.resolved:
		default:
			d.await(ctx, g)
		}
	}
}

func (d *discovery) await(ctx context.Context, g *group) {
	wait := time.Until(d.firstLookupDeadline)
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	select {
	case <-g.resolved:
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// refreshSoon is called when h fails, which may mean that its address has changed.
func (d *discovery) refreshSoon(h *host) {
	if d == nil {
		return
	}
	for _, g := range d.groups {
		if g.entry.Name == h.info.Name {
			g.failed.Send()
		}
	}
}

func (d *discovery) watch(g *group) {
	ctx := d.router.ctx
	err := d.refresh(g)
	close(g.resolved)
	for failing := false; ; err = d.refresh(g) {
		if err != nil && !failing && d.router.IsActive() {
			d.log.Warn("rpcclient: DNS lookup failed; keeping the previous addresses", "name", g.entry.Host, "error", err)
		}
		failing = err != nil
		if !pace.Sleep(ctx, minRefreshInterval) {
			return
		}
		select {
		case <-time.After(refreshInterval - minRefreshInterval):
		case <-g.failed:
		case <-ctx.Done():
			return
		}
	}
}

func (d *discovery) refresh(g *group) error {
	ctx, cancel := context.WithTimeout(d.router.ctx, d.timeout)
	defer cancel()
	addresses, err := lookUp(ctx, d.resolver, g.entry.Host)
	if err != nil {
		return err
	}
	// DNS shuffles the addresses, and failover needs a stable order.
	for _, h := range d.update(g, slices.Compact(slices.Sorted(slices.Values(addresses)))) {
		d.retire(h)
	}
	return nil
}

// update gives g a host for each address, and returns the hosts whose addresses are gone.
func (d *discovery) update(g *group, addresses []string) (gone []*host) {
	d.mu.Lock()
	defer d.mu.Unlock()
	gone, g.hosts = slices.Clone(g.hosts), nil
	for _, address := range addresses {
		info := hostselector.HostInfo{Name: g.entry.Name, Host: address, Port: g.entry.Port}
		if i := slices.IndexFunc(gone, func(h *host) bool { return h.info == info }); i >= 0 {
			g.hosts = append(g.hosts, gone[i])
			gone = slices.Delete(gone, i, i+1)
		} else {
			g.hosts = append(g.hosts, d.connect(info, g.entry.Host))
		}
	}
	var all []*host
	for _, g := range d.groups {
		all = append(all, g.hosts...)
	}
	d.router.setHosts(all)
	return gone
}

// retire closes h once its calls have ended, or when the router closes.
func (d *discovery) retire(h *host) {
	closeHost := func() { _ = h.close() } // closing a transport cannot fail
	draining := d.router.spawn(func() {
		stop := context.AfterFunc(d.router.ctx, closeHost)
		defer stop()
		h.sender.drain()
		closeHost()
	})
	if !draining {
		closeHost()
	}
}
