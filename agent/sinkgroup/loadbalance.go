package sinkgroup

import (
	"errors"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/orderselector"
)

const loadBalanceHelp = "Spreads batches over the sinks, and moves on to the next when one fails. As in Flume, only one sink of a group " +
	"runs at a time."

type loadBalance struct {
	selectorType string
	selectorKeys config.Properties
	backoff      bool
	maxBackoff   time.Duration

	sinkSet
	selector component.SinkSelector
	// wasIdle is whether the last pass found no events. Its order is then reused. Otherwise,
	// with few events, a rotating selector would skip every other sink.
	wasIdle bool
}

func newLoadBalance() component.SinkProcessor { return &loadBalance{} }

func (l *loadBalance) Keys() []config.Key {
	return []config.Key{
		config.String(&l.selectorType, "selector", "The order in which sinks are tried: `round_robin`, `random`, `fixed`, or a registered selector.").
			Word().Default("round_robin"),
		config.Bool(&l.backoff, "backoff", "Whether a sink that fails backs off for 2, 4, 8, ... seconds.").Default(false),
		config.Duration(&l.maxBackoff, "selector.maxTimeOut", "The longest backoff of a failed sink.").Default(orderselector.DefaultMaxPenalty),
		config.Prefix(&l.selectorKeys, "selector.", "The keys of a registered selector."),
	}
}

func (l *loadBalance) Configure(setup *component.Setup) (err error) {
	if !l.backoff {
		l.maxBackoff = 0
	}
	l.sinkSet = sinkSet{members: setup.Members, health: orderselector.NewFixed(setup.Members, backoffUpTo(l.maxBackoff))}
	l.selector, err = component.Nested(setup, setup.Registry.SinkSelectors, "selector", l.selectorType, l.selectorKeys)
	return err
}

func (l *loadBalance) Process(try func(sink int) error) error {
	if l.wasIdle {
		l.walk.Rewind()
	} else {
		l.health.Start(&l.walk)
		l.selector.OrderSinks(l.walk.Order)
	}
	err := l.trySinks(func(sink int) error {
		err := try(sink)
		if rotation, ok := l.selector.(*roundRobin); ok && !errors.Is(err, component.ErrIdle) {
			rotation.markUsed(l.members[sink])
		}
		return err
	})
	l.wasIdle = errors.Is(err, component.ErrIdle)
	return err
}
