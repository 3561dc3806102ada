package sinkgroup

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/orderselector"
)

const failoverHelp = "Gives everything to the working sink with the highest priority. A sink that fails is left out for 2, 4, 8, ... seconds, " +
	"and is then tried with real events. A sink with a channel of its own is not starved by those above it."

type failover struct {
	priorities config.Properties
	maxPenalty time.Duration
	sinkSet

	unranked int  // sinks with no priority
	tied     bool // whether two have the same
}

func newFailover() component.SinkProcessor { return &failover{} }

func (f *failover) Keys() []config.Key {
	return []config.Key{
		config.Prefix(&f.priorities, "priority.", "`priority.<sink>` is a whole number, and the highest goes first. Sinks without one get -1, -2, ... in their written order."),
		config.Duration(&f.maxPenalty, "maxpenalty", "The longest that a failed sink is left out.").Default(orderselector.DefaultMaxPenalty),
	}
}

func (f *failover) Configure(setup *component.Setup) error {
	for _, name := range slices.Sorted(maps.Keys(f.priorities)) {
		if !slices.Contains(setup.Members, name) {
			setup.Warn("priority."+name, "names no sink of this group, and is ignored")
		}
	}
	priority := map[string]int{}
	var faults []error
	for _, name := range setup.Members {
		key, text := "priority."+name, f.priorities[name]
		if config.TrimComment(text) == "" {
			f.unranked++
		}
		rank := -f.unranked
		_, err := config.Bind(config.Properties{key: text}, []config.Key{config.Int(&rank, key, "")})
		priority[name], faults = rank, append(faults, err)
	}
	f.tied = len(slices.Compact(slices.Sorted(maps.Values(priority)))) < len(priority)
	ranked := slices.Clone(setup.Members)
	slices.SortStableFunc(ranked, func(a, b string) int { return cmp.Compare(priority[b], priority[a]) })

	backoff := penaltiesUpTo(f.maxPenalty)
	backoff.ResetOnSuccess = true
	f.sinkSet = sinkSet{members: setup.Members, penalties: orderselector.NewFixed(ranked, backoff)}
	return errors.Join(faults...)
}

func (f *failover) Process(turn func(sink int) error) error {
	f.penalties.Start(&f.walk)
	return f.giveTurns(turn)
}
