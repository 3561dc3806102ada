package rpcclient

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/millrace/hostselector"
)

// A FailoverRpcClient sends to the first of its hosts that works. A host that fails
// is skipped until it has passed a probe, and then gets the calls again, unless
// [KeyFailback] is false.
type FailoverRpcClient struct{ *router }

// A LoadBalancingRpcClient spreads calls over its hosts, and tries another when
// one fails. A host that fails is skipped until it has passed a probe, unless
// [KeyBackoff] is false.
type LoadBalancingRpcClient struct{ *router }

// NewFailover returns a client that fails over among children, in their order.
// They may be any clients, other decorators and the program's own included. Use
// [New] if they are all plain hosts with the same settings.
//
// The client closes its children and uses the smallest of their batch sizes. A
// child's error means that nothing was delivered, unless it is a
// [*DeliveryError]. The client's own hooks, logs and statistics replace those
// of a child that is an [*AvroRpcClient] or a [*ThriftRpcClient].
//
// props may be nil. It takes the keys that concern the choice of a host:
// [KeyMaxAttempts], [KeyFailback], [KeyHostSelector], [KeyHashHeader],
// [KeyBackoff] and [KeyMaxBackoff].
func NewFailover(children []RpcClient, props Properties, opts ...Option) (*FailoverRpcClient, error) {
	r, err := decorate(typeFailover, children, props, opts)
	if err != nil {
		return nil, err
	}
	return &FailoverRpcClient{r}, nil
}

// NewLoadBalancing is like [NewFailover], and spreads calls over children.
func NewLoadBalancing(children []RpcClient, props Properties, opts ...Option) (*LoadBalancingRpcClient, error) {
	r, err := decorate(typeLoadBalance, children, props, opts)
	if err != nil {
		return nil, err
	}
	return &LoadBalancingRpcClient{r}, nil
}

func decorate(kind clientType, children []RpcClient, props Properties, opts []Option) (*router, error) {
	if len(children) == 0 || slices.Contains(children, nil) {
		return nil, errors.New("rpcclient: a decorator needs at least one child, and none may be nil")
	}
	s := newSettings(opts)
	if err := s.bind(s.override(props), s.routingKeys()); err != nil {
		return nil, err
	}
	s.clientType, s.batchSize, s.maxEventSize = kind, math.MaxInt, math.MaxInt
	if err := s.reconcileHashKeys(); err != nil {
		return nil, err
	}
	s.growsBatches = true
	hosts := make([]*host, len(children))
	for i, child := range children {
		s.batchSize = min(s.batchSize, max(child.BatchSize(), 1))
		s.growsBatches = s.growsBatches && growsBatches(child)
		s.maxEventSize = min(s.maxEventSize, MaxEventSize(child))
		hosts[i] = adopt(child, i, s)
	}
	r := newRouter(s)
	r.hostsFixed = errHasChildren
	r.setMembers(membership{hosts: hosts})
	return r, nil
}

// adopt makes a host of a child. For a single-host client of this package it uses the
// transport directly, so that an unwritten call can move away from a stalled child.
func adopt(child RpcClient, position int, s *settings) *host {
	var own *router
	switch c := child.(type) {
	case *AvroRpcClient:
		own = c.router
	case *ThriftRpcClient:
		own = c.router
	}
	var only *host
	if own != nil && own.maxAttempts <= 1 {
		only = own.adoptOnlyHost()
	}
	if only != nil {
		info := only.info
		info.Name = cmp.Or(own.name, info.Name)
		return s.newHost(info, only.transport, child)
	}
	name := fmt.Sprintf("client %d", position+1)
	if named, ok := child.(fmt.Stringer); ok {
		name = named.String()
	}
	return s.newHost(hostselector.HostInfo{Name: cmp.Or(StatsOf(child).Name, name)}, nil, child)
}

// MaxEventSize returns the size of the largest event that client takes, headers
// included. A program's own client can have a method of this name to say so.
// Otherwise the result is the default of [KeyMaxEventSize].
func MaxEventSize(client RpcClient) int {
	if limited, ok := client.(interface{ MaxEventSize() int }); ok {
		return limited.MaxEventSize()
	}
	return defaultMaxEventSize
}
