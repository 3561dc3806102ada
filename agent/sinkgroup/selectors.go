package sinkgroup

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"example.com/millrace/agent/component"
)

const (
	roundRobinHelp = "Gives each batch to the sink that has waited longest for one. This is the default."
	randomHelp     = "Tries the sinks in a new random order for each batch."
	fixedHelp      = "Always tries the sinks in the order in which they are listed."
)

// roundRobin puts the least recently used sink first. A plain rotation would skip
// some sinks for ever when the group drains several channels in step with it.
type roundRobin struct {
	component.NoKeys
	uses     uint64
	lastUsed map[string]uint64
}

func newRoundRobin() component.SinkSelector { return &roundRobin{lastUsed: map[string]uint64{}} }

func (r *roundRobin) OrderSinks(usable []string) {
	slices.SortStableFunc(usable, func(a, b string) int { return cmp.Compare(r.lastUsed[a], r.lastUsed[b]) })
}

func (r *roundRobin) markUsed(sink string) {
	r.uses++
	r.lastUsed[sink] = r.uses
}

type random struct{ component.NoKeys }

func newRandom() component.SinkSelector { return random{} }

func (random) OrderSinks(usable []string) {
	rand.Shuffle(len(usable), func(i, j int) { usable[i], usable[j] = usable[j], usable[i] })
}

type fixed struct{ component.NoKeys }

func newFixed() component.SinkSelector { return fixed{} }

func (fixed) OrderSinks([]string) {}
