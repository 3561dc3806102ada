package flume

import (
	"fmt"
	"maps"
	"slices"

	"example.com/millrace/agent/test/internal/loopback"
)

// The types of the Kafka components, for which Flume has no short names.
const (
	KafkaSource  = "org.apache.flume.source.kafka.KafkaSource"
	KafkaChannel = "org.apache.flume.channel.kafka.KafkaChannel"
	KafkaSink    = "org.apache.flume.sink.kafka.KafkaSink"
)

// LongKeepAlive is a keep-alive with which a memory channel's take never times out.
// After a timeout Flume's sink sleeps for seconds, while its channel fills.
const LongKeepAlive = "3600"

// A Flow is one source of an agent, with a channel of its own.
type Flow struct {
	// Source holds the source's keys, such as "type", without its address.
	Source map[string]string
	// Channel holds the channel's keys, where they differ from the defaults: a memory
	// channel of 100,000 events, whose takes wait for events only if there is a sink.
	Channel map[string]string
	// Sink holds the sink's keys. With none, events wait for [Agent.Drain], which only Java has.
	Sink map[string]string
}

// A Conf is a configuration file, for Flume's agent or Millrace's, whose sources listen on loopback.
type Conf struct {
	Path  string
	ports map[string]string
}

// WriteConf writes a file with the named flows into dir. A flow's three components share its name.
func WriteConf(dir string, flows map[string]Flow) (*Conf, error) {
	ports, err := FreePorts(slices.Collect(maps.Keys(flows))...)
	if err != nil {
		return nil, err
	}
	c := &Conf{ports: ports}
	c.Path, err = c.components(flows).Write(dir)
	return c, err
}

// Addr returns the host:port of a flow's source.
func (c *Conf) Addr(flow string) string { return "127.0.0.1:" + c.ports[flow] }

// FreePorts finds a port on loopback for each name, because Flume does not report the port that it gets for port 0.
func FreePorts(names ...string) (map[string]string, error) {
	free, err := loopback.FreePorts(len(names))
	if err != nil {
		return nil, fmt.Errorf("flume: %w", err)
	}
	ports := map[string]string{}
	for i, name := range names {
		ports[name] = free[i]
	}
	return ports, nil
}

func (c *Conf) components(flows map[string]Flow) Components {
	var all Components
	for name, flow := range flows {
		source := addressKeys(flow.Source["type"], c.ports[name])
		source["channels"] = name
		if flow.Source["type"] == "thrift" {
			source["threads"] = "8" // by default Flume starts a thread for each call, until memory runs out
		}
		// The capacity is explicit, because Flume and Millrace have different defaults.
		channel := map[string]string{
			"type": "millrace.InspectedChannel", "capacity": "100000", "transactionCapacity": "1000", "keep-alive": "0",
		}
		if flow.Sink != nil {
			channel["type"], channel["keep-alive"] = "memory", LongKeepAlive
			all.Add("sinks", name, map[string]string{"channel": name}, flow.Sink)
		}
		all.Add("sources", name, source, flow.Source)
		all.Add("channels", name, channel, flow.Channel)
	}
	return all
}

// addressKeys returns the keys that put a type of source on a port of loopback.
func addressKeys(sourceType, port string) map[string]string {
	switch sourceType {
	case "taildir", "spooldir", KafkaSource:
		return map[string]string{}
	case "syslogtcp":
		return map[string]string{"host": "127.0.0.1", "port": port}
	case "multiport_syslogtcp":
		return map[string]string{"host": "127.0.0.1", "ports": port}
	default:
		return map[string]string{"bind": "127.0.0.1", "port": port}
	}
}
