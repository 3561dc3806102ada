package loader

// A role is a place that a component can have in a flow.
type role struct {
	noun string
	// list is the key that lists its components, and starts their keys.
	list string
	// wiring are the keys that the loader reads, and the component never sees.
	wiring []string
}

var (
	sourceRole      = &role{noun: "source", list: "sources", wiring: []string{"type", "channels", "interceptors", "selector.type"}}
	interceptorRole = &role{noun: "interceptor", list: "interceptors", wiring: []string{"type"}}
	selectorRole    = &role{noun: "channel selector", wiring: []string{"type"}}
	channelRole     = &role{noun: "channel", list: "channels", wiring: []string{"type"}}
	sinkRole        = &role{noun: "sink", list: "sinks", wiring: []string{"type", "channel"}}
	groupRole       = &role{noun: "sink group", list: "sinkgroups", wiring: []string{"sinks", "processor.type"}}
	processorRole   = &role{noun: "sink processor", wiring: []string{"type"}}
	filterRole      = &role{noun: "config filter", list: "configfilters", wiring: []string{"type"}}
)

// lists are the keys directly below an agent's name.
var lists = []string{sourceRole.list, channelRole.list, sinkRole.list, groupRole.list, filterRole.list}
