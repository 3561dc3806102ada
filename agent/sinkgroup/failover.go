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

const failoverHelp = "Sends all events to the healthy sink with the highest priority. A sink that fails backs off for 2, 4, 8, ... seconds, " +
	"and is then tried with real events. A sink that has a channel of its own still gets to run, even while sinks of higher priority are busy."

type failover struct {
	priorities config.Properties
	maxBackoff time.Duration
	sinkSet

	unranked int  // sinks with no priority
	tied     bool // whether two have the same
}

func newFailover() component.SinkProcessor { return &failover{} }

func (f *failover) Keys() []config.Key {
	return []config.Key{
		config.Prefix(&f.priorities, "priority.", "`priority.<sink>` is a whole number, and the highest goes first. Sinks without one get -1, -2, ... in the order in which they are listed."),
		config.Duration(&f.maxBackoff, "maxpenalty", "The longest backoff of a failed sink.").Default(orderselector.DefaultMaxPenalty),
	}
}

func (f *failover) Configure(setup *component.Setup) error {
	for _, name := range slices.Sorted(maps.Keys(f.priorities)) {
		if !slices.Contains(setup.Members, name) {
			setup.Warn("priority."+name, "names no sink of this group, and is ignored")
		}
	}
	priority := map[string]int{}
	var errs []error
	for _, name := range setup.Members {
		key, text := "priority."+name, f.priorities[name]
		if config.TrimComment(text) == "" {
			f.unranked++
		}
		rank := -f.unranked
		_, err := config.Bind(config.Properties{key: text}, []config.Key{config.Int(&rank, key, "")})
		priority[name], errs = rank, append(errs, err)
	}
	f.tied = len(slices.Compact(slices.Sorted(maps.Values(priority)))) < len(priority)
	ranked := slices.Clone(setup.Members)
	slices.SortStableFunc(ranked, func(a, b string) int { return cmp.Compare(priority[b], priority[a]) })

	backoff := backoffUpTo(f.maxBackoff)
	backoff.ResetOnSuccess = true
	f.sinkSet = sinkSet{members: setup.Members, health: orderselector.NewFixed(ranked, backoff)}
	return errors.Join(errs...)
}

func (f *failover) Process(try func(sink int) error) error {
	f.health.Start(&f.walk)
	return f.trySinks(try)
}
