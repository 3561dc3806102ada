package components

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/internal/flume"
)

// flowBatches is the capacity of a channel, in batches.
const flowBatches = 10

// configure adds the flow's components to file. In the values of their keys, {flow} is
// the prefix of their names, {dir} a directory, {port} a free port, {rpc} the port of
// the RPC receiver, {url} the HTTP receiver, and {batch} the batch size.
func (f *flow) configure(file *flume.Components) {
	fill := strings.NewReplacer("{flow}", f.name, "{dir}", f.dir, "{port}", f.port,
		"{rpc}", f.receivers.rpcPort, "{url}", f.receivers.url, "{batch}", strconv.Itoa(f.batch))
	// add uses the bare flow's keys for a component to which the case gives no type.
	add := func(kind, name, prefix string, own, bare, always keys) {
		if own["type"] != "" {
			bare = nil
		}
		filled := keys{}
		for key, value := range own {
			filled[prefix+fill.Replace(key)] = fill.Replace(value)
		}
		file.Add(kind, name, bare, always, filled)
	}

	memory := harness.MemoryChannel(flowBatches*f.batch, f.batch)
	if f.generatesEvents() {
		// The agent is paused between rounds, which would make Millrace write the waiting events to disk.
		memory["writeBehind"] = "false"
	}
	for _, channel := range f.channelNames() {
		add("channels", channel, "", f.channel, memory, nil)
		var sinks []string
		for i := range cmp.Or(f.sinks, 1) {
			sinks = append(sinks, fmt.Sprint(channel, "k", i))
			add("sinks", sinks[i], "", f.sink, harness.NullSink(f.batch), keys{"channel": channel})
		}
		if f.processor != nil {
			add("sinkgroups", channel+"g", "processor.", f.processor, nil, keys{"sinks": strings.Join(sinks, " ")})
		}
	}
	add("sources", f.name, "", f.source, keys{"type": "avro", "bind": "127.0.0.1", "port": f.port},
		keys{"channels": strings.Join(f.channelNames(), " ")})
}

func (f *flow) channelNames() []string {
	names := make([]string, cmp.Or(f.channels, 1))
	for i := range names {
		names[i] = fmt.Sprint(f.name, "c", i)
	}
	return names
}
