package selector

import (
	"errors"
	"maps"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const multiplexingHelp = "Chooses channels by the value of a header, which must match exactly. An event with no mapping and no `default` is " +
	"acknowledged and discarded, as in Flume."

type multiplexing struct {
	header            string
	mapping, optional config.Properties
	fallbackNames     []string

	routes   map[string]*component.Route
	fallback *component.Route // nil if default is not set
}

func newMultiplexing() component.ChannelSelector { return &multiplexing{} }

func (m *multiplexing) Keys() []config.Key {
	return []config.Key{
		config.String(&m.header, "header", "The header whose value chooses the channels.").Word().Default("flume.selector.header"),
		config.Prefix(&m.mapping, "mapping.", "`mapping.<value>` lists the required channels for that value."),
		config.List(&m.fallbackNames, "default", "The required channels when the header is missing or its value has no mapping."),
		config.Prefix(&m.optional, "optional.", "`optional.<value>` lists the optional channels for that value. They get the event only if they have free capacity."),
	}
}

func (m *multiplexing) Configure(setup *component.Setup) error {
	fallback, fallbackErr := positions(setup.Members, "default", m.fallbackNames)
	required, mappingErr := positionsByValue(setup.Members, "mapping.", m.mapping)
	optional, optionalErr := positionsByValue(setup.Members, "optional.", m.optional)
	if err := errors.Join(fallbackErr, mappingErr, optionalErr); err != nil {
		return err
	}

	if len(fallback) > 0 {
		m.fallback = &component.Route{Required: fallback}
	} else {
		setup.Warn("default", "not set, so events whose header has no mapping are discarded")
	}
	m.routes = map[string]*component.Route{}
	for value, channels := range required {
		m.routes[value] = &component.Route{Required: channels}
	}
	for value, channels := range optional {
		if m.routes[value] == nil {
			m.routes[value] = &component.Route{Required: fallback}
		}
		m.routes[value].Optional = without(channels, m.routes[value].Required)
	}
	return nil
}

// positionsByValue resolves the keys under prefix, each of which lists channels.
func positionsByValue(members []string, prefix string, family config.Properties) (map[string][]int, error) {
	byValue := map[string][]int{}
	var faults []error
	for _, value := range slices.Sorted(maps.Keys(family)) {
		key := prefix + value
		var names []string
		_, listErr := config.Bind(config.Properties{key: family[value]}, []config.Key{config.List(&names, key, "")})
		channels, err := positions(members, key, names)
		faults = append(faults, listErr, err)
		if len(channels) > 0 {
			byValue[value] = channels
		}
	}
	return byValue, errors.Join(faults...)
}

func (m *multiplexing) Requires(position int) bool {
	return slices.ContainsFunc(m.allRoutes(), func(route *component.Route) bool { return slices.Contains(route.Required, position) })
}

func (m *multiplexing) allRoutes() []*component.Route {
	routes := slices.Collect(maps.Values(m.routes))
	if m.fallback != nil {
		routes = append(routes, m.fallback)
	}
	return routes
}

func (m *multiplexing) Select(e *event.Event) *component.Route {
	if value, _ := e.Headers.Get(m.header); value != "" {
		if route := m.routes[value]; route != nil {
			return route
		}
	}
	return m.fallback
}
