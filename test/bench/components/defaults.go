package components

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
)

// DefaultsSuite measures sources and sinks that have no tuning keys, with each usual kind of channel.
var DefaultsSuite = harness.Suite{Name: "defaults", Run: runDefaults}

// slowSync is how long a sync takes on a cloud provider's network disk.
const slowSync = 5 * time.Millisecond

// A channelColumn is one column of the table.
type channelColumn struct {
	title      string
	channel    keys
	isDiskSlow bool
}

var fileChannel = keys{"type": "file", "checkpointDir": "{dir}/checkpoint", "dataDirs": "{dir}/data"}

var channelColumns = []channelColumn{
	{title: "Memory channel", channel: keys{"type": "memory"}},
	{title: "With `capacity = 1000`", channel: keys{"type": "memory", "capacity": "1000", "transactionCapacity": "100"}},
	{title: "File channel", channel: fileChannel},
	{title: "Memory channel, slow disk", channel: keys{"type": "memory"}, isDiskSlow: true},
	{title: "File channel, slow disk", channel: fileChannel, isDiskSlow: true},
}

var defaultCases = []flowCase{
	{title: "avro source", feed: feedDefaultClient("avro"), source: listening("avro")},
	{title: "thrift source", feed: feedDefaultClient("thrift"), source: listening("thrift")},
	{title: "http source", feed: feedText, source: listening("http")},
	{title: "netcat source", feed: feedText, source: listening("netcat")},
	{title: "netcatudp source", feed: feedDatagrams, source: listening("netcatudp")},
	{title: "syslogudp source", log: workload.Syslog3164, feed: feedDatagrams, source: keys{"type": "syslogudp", "host": "127.0.0.1", "port": "{port}"}},
	{title: "syslogtcp source", log: workload.Syslog3164, feed: feedStream, source: keys{"type": "syslogtcp", "host": "127.0.0.1", "port": "{port}"}},
	{title: "multiport_syslogtcp source", log: workload.Syslog3164, feed: feedStream, source: keys{"type": "multiport_syslogtcp", "host": "127.0.0.1", "ports": "{port}"}},
	{title: "exec source", feed: feedPipe, source: keys{"type": "exec", "command": "cat {dir}/pipe"}},
	{title: "TAILDIR source", feed: feedFile, source: keys{
		"type": "taildir", "filegroups": "logs", "filegroups.logs": "{dir}/in/.*", "positionFile": "{dir}/positions.json",
	}},
	{title: "spooldir source", feed: feedFile, source: keys{"type": "spooldir", "spoolDir": "{dir}/in"}},
	{title: "avro sink", output: rpcOutput, sink: keys{"type": "avro", "hostname": "127.0.0.1", "port": "{rpc}"}},
	{title: "thrift sink", output: rpcOutput, sink: keys{"type": "thrift", "hostname": "127.0.0.1", "port": "{rpc}"}},
	{title: "file_roll sink", sink: keys{"type": "file_roll", "sink.directory": "{dir}/out"}},
	{title: "hdfs sink, local, without roll limits", sink: keys{
		"type": "hdfs", "hdfs.path": "file://{dir}/out", "hdfs.rollCount": "0", "hdfs.rollSize": "0",
	}},
	{title: "otlp sink", sink: keys{"type": "otlp", "endpoint": "{url}"}},
}

func listening(sourceType string) keys {
	return keys{"type": sourceType, "bind": "127.0.0.1", "port": "{port}"}
}

func runDefaults(ctx context.Context, h *harness.Harness) (report.Section, error) {
	filter, err := rowFilter()
	if err != nil {
		return report.Section{}, err
	}
	s := suite{load: h.Duration * 2 / 5}
	if s.receivers, err = startReceivers(h); err != nil {
		return report.Section{}, err
	}
	table, channels := report.Table{{"Events a second"}}, map[string]keys{}
	for _, column := range channelColumns {
		who := harness.Contender{Name: column.title, Launch: h.MillraceLauncher()}
		if column.isDiskSlow {
			who.Launch = harness.WithSlowDisk(who.Launch, slowSync)
		}
		s.agents, table[0], channels[who.Name] = append(s.agents, who), append(table[0], who.Name), column.channel
	}

	for _, c := range slices.DeleteFunc(slices.Clone(defaultCases), func(c flowCase) bool { return !filter.MatchString(c.title) }) {
		log.Print("  ", c.title)
		medians, err := h.Alternate(ctx, s.agents, func(ctx context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
			flows, err := s.start(ctx, h, who, []flowCase{untuned(c, channels[who.Name])})
			if err != nil {
				return nil, err
			}
			flows[0].makeBatches()
			return func(ctx context.Context) (measure.Sample, error) { return flows[0].measure(ctx, s.load) }, nil
		})
		if err != nil {
			return report.Section{}, fmt.Errorf("%s: %w", c.title, err)
		}
		row := []string{c.title}
		for _, who := range s.agents {
			row = append(row, report.Count(medians[who.Name].Rate))
		}
		table.Add(row...)
	}
	return report.Sectionf(table.String(), "Rounds: %d of %s each; the figures are medians. On the slow disk each sync takes %s longer.",
		h.Rounds, s.load, slowSync), nil
}

// untuned gives c the channel, and a null sink with no keys unless it has a sink.
func untuned(c flowCase, channel keys) flowCase {
	c.channel = channel
	if c.sink == nil {
		c.sink = keys{"type": "null"}
	}
	return c
}
