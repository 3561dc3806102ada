package flume

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/loopback"
)

// The types of the Kafka components, for which Flume has no short names.
const (
	KafkaSource  = "org.apache.flume.source.kafka.KafkaSource"
	KafkaChannel = "org.apache.flume.channel.kafka.KafkaChannel"
	KafkaSink    = "org.apache.flume.sink.kafka.KafkaSink"
)

// A Flow is one source of an agent, with a channel of its own.
type Flow struct {
	// Source holds the source's keys, such as "type", without its address.
	Source map[string]string
	// Channel holds the channel's keys, where they differ from the defaults: memory
	// for 100,000 events, and no waiting for more unless there is a sink.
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
	c := &Conf{Path: filepath.Join(dir, "flume.conf"), ports: ports}
	return c, os.WriteFile(c.Path, []byte(c.text(flows)), 0o600)
}

// Addr returns the host:port of a flow's source.
func (c *Conf) Addr(flow string) string { return "127.0.0.1:" + c.ports[flow] }

// FreePorts finds a port on loopback for each name, because Flume does not tell what port 0 became.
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

func (c *Conf) text(flows map[string]Flow) string {
	var text strings.Builder
	names := map[string][]string{}
	declare := func(kind, name string, defaults, keys map[string]string) {
		names[kind] = append(names[kind], name)
		maps.Copy(defaults, keys)
		for _, key := range slices.Sorted(maps.Keys(defaults)) {
			fmt.Fprintf(&text, "%s.%s.%s.%s = %s\n", agentproc.Name, kind, name, key, escapeValue(defaults[key]))
		}
	}
	for name, flow := range flows {
		source := addressKeys(flow.Source["type"], c.ports[name])
		source["channels"] = name
		if flow.Source["type"] == "thrift" {
			source["threads"] = "8" // by default it starts one for each call, until memory runs out
		}
		channel := map[string]string{
			"type": "millrace.InspectedChannel", "capacity": "100000", "transactionCapacity": "1000", "keep-alive": "0",
		}
		if flow.Sink != nil {
			// A sink whose take times out sleeps for seconds, while its channel fills.
			channel["type"], channel["keep-alive"] = "memory", "3600"
			declare("sinks", name, map[string]string{"channel": name}, flow.Sink)
		}
		declare("sources", name, source, flow.Source)
		declare("channels", name, channel, flow.Channel)
	}
	for kind, list := range names {
		fmt.Fprintf(&text, "%s.%s = %s\n", agentproc.Name, kind, strings.Join(list, " "))
	}
	return text.String()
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

var escapeValue = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`).Replace
