package loader

// A role is a kind of component, such as source or sink.
type role struct {
	noun string
	// list is the key that lists its components, and starts their keys.
	list string
	// loaderKeys are the keys that the loader reads, and the component never sees.
	loaderKeys []string
}

var (
	sourceRole      = &role{noun: "source", list: "sources", loaderKeys: []string{"type", "channels", "interceptors", "selector.type"}}
	interceptorRole = &role{noun: "interceptor", list: "interceptors", loaderKeys: []string{"type"}}
	selectorRole    = &role{noun: "channel selector", loaderKeys: []string{"type"}}
	channelRole     = &role{noun: "channel", list: "channels", loaderKeys: []string{"type"}}
	sinkRole        = &role{noun: "sink", list: "sinks", loaderKeys: []string{"type", "channel"}}
	groupRole       = &role{noun: "sink group", list: "sinkgroups", loaderKeys: []string{"sinks", "processor.type"}}
	processorRole   = &role{noun: "sink processor", loaderKeys: []string{"type"}}
	filterRole      = &role{noun: "config filter", list: "configfilters", loaderKeys: []string{"type"}}
)

// lists are the keys directly below an agent's name.
var lists = []string{sourceRole.list, channelRole.list, sinkRole.list, groupRole.list, filterRole.list}
