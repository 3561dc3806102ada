package rpcclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"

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
	infos, err := r.parseReplacement(entries)
	r.mu.Lock()
	defer r.mu.Unlock()
	err = cmp.Or(r.hostsFixed, err)
	if err == nil && r.ctx.Err() != nil {
		err = ErrClosed
	}
	if err != nil {
		return fmt.Errorf("rpcclient: setting the hosts: %w", err)
	}
	r.setGroups(infos)
	return nil
}

// The reasons why a router's hosts cannot be set.
var (
	errHasChildren = fmt.Errorf("%w: this client has children, so set the hosts of a child", errors.ErrUnsupported)
	errAdopted     = fmt.Errorf("%w: this client's parent now manages its connections; to set the hosts of a nested client, create it with %s = %s",
		errors.ErrUnsupported, KeyClientType, typeFailover)
)

// A group is one entry of the hosts key and the hosts that it stands for.
type group struct {
	entry     hostselector.HostInfo
	hosts     []*host
	discovery *discovery // nil unless entry is a dns:/// name
}

// setGroups gives the router a group for each entry. r.mu is held, unless r is new.
func (r *router) setGroups(entries []hostselector.HostInfo) {
	var gone []*group
	r.groups, gone = reuse(r.groups, entries, func(g *group) hostselector.HostInfo { return g.entry }, r.newGroup)
	r.publish()
	for _, g := range gone {
		if g.discovery != nil {
			g.discovery.stop()
		}
		r.retire(g.hosts)
	}
}

// newGroup starts a dns:/// name as an ordinary host, so that until it has resolved
// calls fail as they would for any unknown name.
func (r *router) newGroup(entry hostselector.HostInfo) *group {
	g := &group{entry: entry, hosts: []*host{r.newRemoteHost(entry, entry.Host, r.dialName)}}
	if entry.AllAddresses {
		g.discovery = newDiscovery(r, g)
		g.hosts[0].failed = g.discovery.hostFailed
	}
	return g
}

// setAddresses gives g a host for each address that its name was found to have.
func (r *router) setAddresses(g *group, found []hostselector.HostInfo) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g.discovery.ctx.Err() != nil { // g has been removed, or the router is closed
		return
	}
	var gone []*host
	g.hosts, gone = reuse(g.hosts, found, func(h *host) hostselector.HostInfo { return h.info }, func(info hostselector.HostInfo) *host {
		h := r.newRemoteHost(info, g.entry.Host, r.dial)
		h.failed = g.discovery.hostFailed
		h.seed = hashName(info.Address()) // the hosts of a group share its name
		return h
	})
	r.publish()
	r.retire(gone)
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

// publish makes calls use the hosts of every group. r.mu is held.
func (r *router) publish() {
	var m membership
	for _, g := range r.groups {
		m.hosts = append(m.hosts, g.hosts...)
		if g.discovery != nil {
			m.discoveries = append(m.discoveries, g.discovery)
		}
	}
	r.setMembers(m)
}

// retire closes each host once its calls have ended, or when the router closes. r.mu is held.
func (r *router) retire(hosts []*host) {
	for _, h := range hosts {
		h.retired.Store(true)
		r.background.Go(func() {
			defer r.recoverPanic()
			stop := context.AfterFunc(r.ctx, h.transport.Close)
			defer stop()
			h.transport.Drain()
			_ = h.close() // closing a transport cannot fail
		})
	}
}

// adoptOnlyHost returns the only host, which can never be replaced from then on. It
// returns nil if the entry is a dns:/// name.
func (r *router) adoptOnlyHost() *host {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.groups[0].discovery != nil {
		return nil
	}
	r.hostsFixed = errAdopted
	return r.groups[0].hosts[0]
}
