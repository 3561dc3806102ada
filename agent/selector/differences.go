package selector

import (
	"maps"
	"slices"

	"example.com/millrace/agent/component"
)

// routeDifferences skips a route that is nil.
func routeDifferences(routes ...*component.Route) component.Differences {
	var several, optional bool
	for _, route := range routes {
		if route != nil {
			several, optional = several || len(route.Required) > 1, optional || len(route.Optional) > 0
		}
	}
	return component.Differences{}.
		If(several, "Room is reserved in every required channel first, so a full one does not fill the others with duplicates.").
		If(optional, "A full optional channel delays nothing, and what it misses is counted in `OptionalMissCount`.")
}

func (r *replicating) Differences() component.Differences { return routeDifferences(&r.route) }

func (m *multiplexing) Differences() component.Differences {
	return routeDifferences(append(slices.Collect(maps.Values(m.routes)), m.fallback)...).
		If(m.fallback == nil, "An event that maps to no channel is logged and counted in `EventUnroutedCount`; Flume discards it silently.")
}

func (*loadBalancing) Differences() component.Differences {
	return component.Differences{}.Always("The selector works; Flume 1.11 drops a source that names it.")
}
