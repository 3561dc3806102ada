package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/millrace/agent/test/internal/agentproc"
)

// flowBatches is the capacity of a channel, in batches.
const flowBatches = 10

// An agentFile is a configuration in the making.
type agentFile struct {
	strings.Builder
	names map[string][]string // by kind of component
}

// add writes a case's components. In their keys {flow} stands for the start of
// their names, {dir} for a folder and {port} for a free port, {rpc} and {http}
// for the ports of the receiver, and {batch} for the size of a batch.
func (file *agentFile) add(f *flow) {
	fill := strings.NewReplacer(`\`, `\\`, "{flow}", f.name, "{dir}", f.dir, "{port}", f.port,
		"{rpc}", f.receiver.rpcPort, "{http}", f.receiver.httpPort, "{batch}", strconv.Itoa(f.batch))
	declare := func(kind, name, prefix string, own, usual, always keys) {
		file.names[kind] = append(file.names[kind], name)
		if own["type"] == "" {
			maps.Copy(always, usual)
		}
		for key, value := range own {
			always[prefix+key] = value
		}
		for _, key := range slices.Sorted(maps.Keys(always)) {
			fmt.Fprintln(file, fill.Replace(strings.Join([]string{agentproc.Name, kind, name, key}, ".")+" = "+always[key]))
		}
	}

	for _, channel := range f.channelNames() {
		// A sink of Flume's whose take times out sleeps for seconds, while its channel fills.
		memory := keys{"type": "memory", "capacity": strconv.Itoa(flowBatches * f.batch), "keep-alive": "3600"}
		declare("channels", channel, "", f.channel, memory, keys{"transactionCapacity": "{batch}"})
		var sinks []string
		for i := range cmp.Or(f.sinks, 1) {
			sinks = append(sinks, fmt.Sprint(channel, "k", i))
			declare("sinks", sinks[i], "", f.sink, keys{"type": "null", "batchSize": "{batch}"}, keys{"channel": channel})
		}
		if f.processor != nil {
			declare("sinkgroups", channel+"g", "processor.", f.processor, nil, keys{"sinks": strings.Join(sinks, " ")})
		}
	}
	declare("sources", f.name, "", f.source, keys{"type": "avro", "bind": "127.0.0.1", "port": "{port}"},
		keys{"channels": strings.Join(f.channelNames(), " ")})
}

func configure(flows []*flow) string {
	file := agentFile{names: map[string][]string{}}
	for _, f := range flows {
		file.add(f)
	}
	for kind, names := range file.names {
		fmt.Fprintf(&file, "%s.%s = %s\n", agentproc.Name, kind, strings.Join(names, " "))
	}
	return file.String()
}

func (f *flow) channelNames() []string {
	names := make([]string, cmp.Or(f.channels, 1))
	for i := range names {
		names[i] = fmt.Sprint(f.name, "c", i)
	}
	return names
}
