package rpcclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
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

// A discovery follows the addresses of one dns:/// name.
type discovery struct {
	router *router
	group  *group
	log    *slog.Logger

	ctx        context.Context // ends when the name is no longer among the hosts, or at Close
	stop       context.CancelFunc
	hostFailed pace.Signal // an address may have changed

	started             sync.Once
	firstLookupDeadline time.Time     // when calls stop waiting for the first lookup
	resolved            chan struct{} // closed after that lookup
}

func newDiscovery(r *router, g *group) *discovery {
	d := &discovery{
		router: r, group: g, log: r.named(ownlog.NewLimited(r.logger)), hostFailed: pace.NewSignal(), resolved: make(chan struct{}),
	}
	d.ctx, d.stop = context.WithCancel(r.ctx)
	return d
}

// discover begins the lookups at the first call, since New does no network I/O.
// Calls wait briefly for the first ones, so that they can fail over among them.
func (r *router) discover(ctx context.Context) {
	discoveries := r.members.Load().discoveries
	for _, d := range discoveries {
		d.started.Do(d.start)
	}
	for _, d := range discoveries {
		select {
		case <-d.resolved:
		default:
			d.await(ctx)
		}
	}
}

func (d *discovery) start() {
	d.firstLookupDeadline = time.Now().Add(firstLookupWait)
	d.router.spawn(d.follow)
}

func (d *discovery) await(ctx context.Context) {
	wait := time.Until(d.firstLookupDeadline)
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	select {
	case <-d.resolved:
	case <-time.After(wait):
	case <-ctx.Done():
	case <-d.ctx.Done():
	}
}

func (d *discovery) follow() {
	err := d.refresh()
	close(d.resolved)
	for failing := false; d.ctx.Err() == nil; {
		if err != nil && !failing {
			d.log.Warn("rpcclient: DNS lookup failed; keeping the previous addresses", "name", d.group.entry.Host, "error", err)
		}
		failing = err != nil
		if watcher, ok := d.router.resolver.(WatchingResolver); ok {
			d.watch(watcher)
			pace.Sleep(d.ctx, minRefreshInterval)
		} else {
			d.waitForRefresh()
		}
		if d.ctx.Err() == nil {
			err = d.refresh()
		}
	}
}

func (d *discovery) waitForRefresh() {
	if !pace.Sleep(d.ctx, minRefreshInterval) {
		return
	}
	select {
	case <-time.After(refreshInterval - minRefreshInterval):
	case <-d.hostFailed:
	case <-d.ctx.Done():
	}
}

// watch applies the changes that watcher pushes, until it returns.
func (d *discovery) watch(watcher WatchingResolver) {
	err := watcher.WatchHost(d.ctx, d.group.entry.Host, func(addresses []string) {
		err := d.apply(addresses)
		if err != nil && d.ctx.Err() == nil {
			d.log.Warn("rpcclient: the resolver sent an unusable list; keeping the previous addresses", "name", d.group.entry.Host, "error", err)
		}
	})
	if err != nil && d.ctx.Err() == nil {
		d.log.Warn("rpcclient: watching a host name for address changes failed; trying again", "name", d.group.entry.Host, "error", err)
	}
}

func (d *discovery) refresh() error {
	ctx, cancel := context.WithTimeout(d.ctx, d.router.connectTimeout)
	defer cancel()
	resolver := cmp.Or[Resolver](d.router.resolver, net.DefaultResolver)
	addresses, err := lookUp(ctx, resolver, d.group.entry.Host)
	if err != nil {
		return err
	}
	return d.apply(addresses)
}

// apply makes addresses the hosts of the name, unless there is none or one is wrong.
func (d *discovery) apply(addresses []string) error {
	if len(addresses) == 0 {
		return errors.New("no addresses")
	}
	found := make([]hostselector.HostInfo, len(addresses))
	for i, address := range addresses {
		info, ok := parseAddress(withPort(address, strconv.Itoa(d.group.entry.Port)))
		if !ok || info.AllAddresses {
			return fmt.Errorf("the address %q is not valid: want host:port, or only a host if the client's hosts setting gives the port", address)
		}
		info.Name = d.group.entry.Name
		found[i] = info
	}
	// DNS shuffles the addresses, and failover needs a stable order.
	slices.SortFunc(found, func(a, b hostselector.HostInfo) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
	})
	d.router.setAddresses(d.group, slices.Compact(found))
	return nil
}
