package rpcclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"

	"example.com/millrace/hostselector"
)

// SetHosts replaces the hosts of a running client. Each entry is one that
// [KeyHosts] takes, or name=address.
//
// It does no I/O and does not wait. Calls that begin after it has returned use
// only the new hosts. A host that stays keeps its connections, state and counts.
// A host that goes finishes the calls that it has, so that no event is lost or
// repeated, and then its connections close.
//
// After an error the hosts are as they were. The error joins a [*ConfigError] for
// each wrong entry. It wraps [errors.ErrUnsupported] for a client from
// [NewFailover] or [NewLoadBalancing], whose children have the hosts, and for a
// program's own client that has no method of this name.
func SetHosts(client RpcClient, entries ...string) error {
	if settable, ok := client.(interface{ SetHosts(entries ...string) error }); ok {
		return settable.SetHosts(entries...)
	}
	return fmt.Errorf("rpcclient: setting the hosts of a %T: %w", client, errors.ErrUnsupported)
}

// SetHosts replaces the client's hosts, as the function [SetHosts] describes.
func (r *router) SetHosts(entries ...string) error {
	err := r.setEntries(entries)
	if err != nil {
		return fmt.Errorf("rpcclient: setting the hosts: %w", err)
	}
	return nil
}

func (r *router) setEntries(entries []string) error {
	if r.list == nil {
		return fmt.Errorf("%w: this client has children, so set the hosts of a child", errors.ErrUnsupported)
	}
	infos, err := r.parseReplacement(entries)
	if err != nil {
		return err
	}
	if !r.beginWork() {
		return ErrClosed
	}
	defer r.background.Done()
	return r.list.replace(infos)
}

// A hostList keeps a router's hosts in step with the entries of its hosts key, and
// with the addresses that its dns:/// names stand for.
type hostList struct {
	router    *router
	tlsConfig func() *tls.Config // nil without TLS

	mu      sync.Mutex // guards the fields below and the hosts of groups, and keeps updates in order
	groups  []*group
	adopted bool // whether a decorator uses the transport of the only host
}

// A group is one entry of the hosts key and the hosts that it stands for.
type group struct {
	entry     hostselector.HostInfo
	hosts     []*host
	discovery *discovery // nil unless entry is a dns:/// name
}

// replace gives the list a group for each entry.
func (l *hostList) replace(entries []hostselector.HostInfo) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.adopted {
		return fmt.Errorf("%w: the client that this one is nested in has taken over its connections; nest one with %s = %s instead",
			errors.ErrUnsupported, KeyClientType, typeFailover)
	}
	var gone []*group
	l.groups, gone = reuse(l.groups, entries, func(g *group) hostselector.HostInfo { return g.entry }, l.newGroup)
	l.publish()
	for _, g := range gone {
		if g.discovery != nil {
			g.discovery.stop()
		}
		l.retire(g.hosts)
	}
	return nil
}

// newGroup starts a dns:/// name as an ordinary host, so that until it has resolved
// calls fail as they would for any unknown name.
func (l *hostList) newGroup(entry hostselector.HostInfo) *group {
	g := &group{entry: entry, hosts: []*host{l.newHost(entry, entry.Host, l.router.dialName)}}
	if entry.AllAddresses {
		g.discovery = newDiscovery(l.router, g)
		g.hosts[0].failed = g.discovery.hostFailed
	}
	return g
}

// update gives g a host for each address that its name was found to have.
func (l *hostList) update(g *group, found []hostselector.HostInfo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.groups, g) {
		return
	}
	var gone []*host
	g.hosts, gone = reuse(g.hosts, found, func(h *host) hostselector.HostInfo { return h.info }, func(info hostselector.HostInfo) *host {
		h := l.newHost(info, g.entry.Host, l.router.dial)
		h.failed = g.discovery.hostFailed
		h.seed = hashName(info.Address()) // the hosts of a group share its name
		return h
	})
	l.publish()
	l.retire(gone)
}

// reuse returns an item for each info, made anew only if old has none, and the
// items of old that are left over.
func reuse[T any](
	old []T, infos []hostselector.HostInfo, infoOf func(T) hostselector.HostInfo, create func(hostselector.HostInfo) T,
) (current, gone []T) {
	unused := make(map[hostselector.HostInfo][]T, len(old))
	for _, item := range old {
		unused[infoOf(item)] = append(unused[infoOf(item)], item)
	}
	for _, info := range infos {
		if same := unused[info]; len(same) > 0 {
			current, unused[info] = append(current, same[0]), same[1:]
		} else {
			current = append(current, create(info))
		}
	}
	for _, items := range unused {
		gone = append(gone, items...)
	}
	return current, gone
}

// publish gives the router the hosts of every group. l.mu is held.
func (l *hostList) publish() {
	var (
		hosts       []*host
		discoveries []*discovery
	)
	for _, g := range l.groups {
		hosts = append(hosts, g.hosts...)
		if g.discovery != nil {
			discoveries = append(discoveries, g.discovery)
		}
	}
	l.router.setMembers(hosts, discoveries)
}

// retire closes each host once its calls have ended, or when the router closes.
func (l *hostList) retire(hosts []*host) {
	for _, h := range hosts {
		h.retired.Store(true)
		drain := func() {
			stop := context.AfterFunc(l.router.ctx, h.transport.Close)
			defer stop()
			h.transport.Drain()
			_ = h.close() // closing a transport cannot fail
		}
		if !l.router.spawn(drain) {
			_ = h.close()
		}
	}
}

// adopt returns the only host, which can never be replaced from then on. It returns
// nil if the entry is a dns:/// name.
func (l *hostList) adopt() *host {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.groups[0].discovery != nil {
		return nil
	}
	l.adopted = true
	return l.groups[0].hosts[0]
}
