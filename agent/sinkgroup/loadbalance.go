package sinkgroup

import (
	"errors"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/orderselector"
)

const loadBalanceHelp = "Spreads batches over the sinks, and moves on to the next when one fails. As in Flume, the sinks of a group take " +
	"turns and never run at once."

type loadBalance struct {
	selectorType string
	selectorKeys config.Properties
	backoff      bool
	maxPenalty   time.Duration

	sinkSet
	selector component.SinkSelector
	// wasIdle is whether the last order met no events. It then stands, or under
	// a trickle a selector that rotates would skip every other sink.
	wasIdle bool
}

func newLoadBalance() component.SinkProcessor { return &loadBalance{} }

func (l *loadBalance) Keys() []config.Key {
	return []config.Key{
		config.String(&l.selectorType, "selector", "The order in which sinks are tried: `round_robin`, `random`, `fixed`, or a registered selector.").
			Word().Default("round_robin"),
		config.Bool(&l.backoff, "backoff", "Whether a sink that fails is left out for 2, 4, 8, ... seconds.").Default(false),
		config.Duration(&l.maxPenalty, "selector.maxTimeOut", "The longest that it is left out.").Default(orderselector.DefaultMaxPenalty),
		config.Prefix(&l.selectorKeys, "selector.", "The keys of a registered selector."),
	}
}

func (l *loadBalance) Configure(setup *component.Setup) (err error) {
	if !l.backoff {
		l.maxPenalty = 0
	}
	l.sinkSet = sinkSet{members: setup.Members, penalties: orderselector.NewFixed(setup.Members, penaltiesUpTo(l.maxPenalty))}
	l.selector, err = component.Nested(setup, setup.Registry.SinkSelectors, "selector", l.selectorType, l.selectorKeys)
	return err
}

func (l *loadBalance) Process(turn func(sink int) error) error {
	if l.wasIdle {
		l.walk.Rewind()
	} else {
		l.penalties.Start(&l.walk)
		l.selector.OrderSinks(l.walk.Order)
	}
	err := l.giveTurns(func(sink int) error {
		err := turn(sink)
		if rotation, ok := l.selector.(*roundRobin); ok && !errors.Is(err, component.ErrIdle) {
			rotation.hadTurn(l.members[sink])
		}
		return err
	})
	l.wasIdle = errors.Is(err, component.ErrIdle)
	return err
}
