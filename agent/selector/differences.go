package selector

import "example.com/millrace/agent/component"

func routeDifferences(routes ...*component.Route) component.Differences {
	var several, optional bool
	for _, route := range routes {
		several, optional = several || len(route.Required) > 1, optional || len(route.Optional) > 0
	}
	return component.Differences{}.
		If(several, "Space is reserved in every required channel first, so one full channel does not fill the others with duplicates.").
		If(optional, "A full optional channel does not delay the source, and the events that it misses are counted in `OptionalMissCount`.")
}

func (r *replicating) Differences() component.Differences { return routeDifferences(&r.route) }

func (m *multiplexing) Differences() component.Differences {
	return routeDifferences(m.allRoutes()...).
		If(m.fallback == nil, "An event that maps to no channel is logged and counted in `EventUnroutedCount`; Flume discards it silently.")
}

func (*loadBalancing) Differences() component.Differences {
	return component.Differences{}.Always("This selector works; Flume 1.11 drops a source that names it.")
}
