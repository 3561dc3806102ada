//go:build soak && linux

package soak

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"example.com/millrace/agent/test/internal/broker"
)

// A config is the text of a flume.conf. At every reload it has a new value for a key of
// each source and sink, and at every other one for a key of each channel.
type config struct {
	strings.Builder
	*node
}

// set takes pairs of a key and its value.
func (c *config) set(prefix string, pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		fmt.Fprintf(c, "agent.%s%s = %v\n", prefix, pair[0], pair[1])
	}
}

func (c *config) batchSize() int { return 100 + c.reloads }

func (c *config) avroSource(channels, interceptors string) {
	c.set("sources.rpc.", "type", "avro", "channels", channels, "bind", c.host, "port", c.port,
		"interceptors", interceptors, "interceptors.mark.type", "static", "interceptors.mark.value", c.reloads)
}

func (c *config) fileChannel(name string) {
	// With small data files, one that is never deleted soon shows in the disk's use.
	c.set("channels."+name+".", "type", "file", "dataDirs", c.disk()+"/"+name, "maxFileSize", "1MiB",
		"minimumRequiredSpace", 0, "capacity", 1_000_000+c.reloads/2)
}

// transform turns each line of a source into a [document], and gives it an id.
func (c *config) transform(source string) {
	c.set("sources."+source+".interceptors.parse.", "type", "transform", "parse", "csv", "delimiter", "space",
		"columns", "sender stream number text", "fields.stream", "int(fields.stream)", "fields.number", "int(fields.number)",
		"headers.id", `fields.sender + "/" + fields.stream + "/" + fields.number`, "output", "json")
}

// firstTier collects, transforms, and sends to the first of next that works.
func firstTier(next ...string) func(*config) {
	return func(c *config) {
		c.set("", "sources", "rpc files pods", "channels", "disk")
		c.avroSource("disk", "mark parse")
		c.set("sources.files.", "type", "TAILDIR", "channels", "disk", "interceptors", "parse", "batchSize", c.batchSize(),
			"filegroups", "app", "filegroups.app", c.logs()+"/app.log.*", "positionFile", c.disk()+"/positions.json")
		c.set("sources.pods.", "type", "kubernetes", "channels", "disk", "interceptors", "parse", "batchSize", c.batchSize(),
			"logDir", c.pods())
		for _, source := range []string{"rpc", "files", "pods"} {
			c.transform(source)
		}
		c.fileChannel("disk")
		var sinks []string
		for i, addr := range next {
			name := fmt.Sprint("k", i)
			sinks = append(sinks, name)
			host, port, _ := net.SplitHostPort(addr)
			c.set("sinks."+name+".", "type", "avro", "channel", "disk", "hostname", host, "port", port, "batch-size", c.batchSize())
			c.set("sinkgroups.all.", "processor.priority."+name, len(next)-i)
		}
		c.set("", "sinks", strings.Join(sinks, " "), "sinkgroups", "all")
		// The next fault comes sooner than the default backoff would end.
		c.set("sinkgroups.all.", "sinks", strings.Join(sinks, " "), "processor.type", "failover", "processor.maxpenalty", "2s")
	}
}

// secondTier writes each event to every destination, through a channel for each.
func secondTier(d *destinations) func(*config) {
	return func(c *config) {
		const all = "s3 search kafka"
		c.set("", "sources", "rpc", "channels", all, "sinks", all)
		c.avroSource(all, "mark")
		for name := range strings.FieldsSeq(all) {
			c.fileChannel(name)
			c.set("sinks."+name+".", "channel", name)
		}
		for key, value := range d.s3.SinkKeys(dataset) {
			c.set("sinks.s3.", key, value)
		}
		c.set("sinks.s3.hdfs.", "fileType", "CompressedStream", "codeC", "gzip", "rollInterval", 2, "batchSize", c.batchSize())
		c.set("sinks.search.", "type", "opensearch", "endpoint", "http://"+d.search.Addr, "index", dataset, "idHeader", "id",
			"minInterval", "200ms", "batchSize", 10*c.batchSize())
		c.set("sinks.kafka.", "type", "org.apache.flume.sink.kafka.KafkaSink", "kafka.topic", dataset,
			"kafka.bootstrap.servers", d.kafka.Addr(broker.Plaintext), "flumeBatchSize", c.batchSize())
	}
}
