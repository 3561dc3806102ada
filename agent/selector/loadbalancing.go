package selector

import (
	"math/rand/v2"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const loadBalancingHelp = "Puts each event in one of the source's channels. If that channel is full, the batch is refused."

type policy string

const (
	roundRobin policy = "round_robin"
	random     policy = "random"
)

type loadBalancing struct {
	policy policy
	routes []component.Route
	calls  atomic.Uint64
}

func newLoadBalancing() component.ChannelSelector { return &loadBalancing{} }

func (l *loadBalancing) Keys() []config.Key {
	return []config.Key{
		config.Enum(&l.policy, "policy", "How each event's channel is chosen.", config.Choice(roundRobin), config.Choice(random)).Default(roundRobin),
	}
}

func (l *loadBalancing) Configure(setup *component.Setup) error {
	for position := range setup.Members {
		l.routes = append(l.routes, component.Route{Required: []int{position}})
	}
	return nil
}

func (l *loadBalancing) Select(*event.Event) *component.Route {
	if l.policy == random {
		return &l.routes[rand.IntN(len(l.routes))]
	}
	return &l.routes[(l.calls.Add(1)-1)%uint64(len(l.routes))]
}
