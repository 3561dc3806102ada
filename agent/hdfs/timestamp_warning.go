package hdfs

import (
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// These built-in types never set a timestamp header. Any other type might.
var (
	sourcesWithoutTimestamp      = []string{"exec", "netcat", "netcatudp", "seq", "stress", "TAILDIR", "spooldir"}
	interceptorsWithoutTimestamp = []string{"host", "regex_filter", "remove_header", "search_replace", "uuid"}
)

func (s *sink) Inspect(flow component.Flow) []config.Warning {
	return append(s.inspectTimestamps(flow), s.inspectCapacity(flow)...)
}

func (s *sink) inspectTimestamps(flow component.Flow) []config.Warning {
	if !s.needsTimestamp() {
		return nil
	}
	var lines []string
	for _, source := range flow.Sources {
		if !source.Feeds {
			continue
		}
		maySetTimestamp := func(interceptor string) bool { return !slices.Contains(interceptorsWithoutTimestamp, interceptor) }
		if !slices.Contains(sourcesWithoutTimestamp, source.Type) || slices.ContainsFunc(source.Interceptors, maySetTimestamp) {
			return nil
		}
		lines = append(lines, timestampInterceptorLines(source)...)
	}
	if lines == nil {
		return nil
	}
	return []config.Warning{{Key: keyPath, Message: "the date escapes need a timestamp header, but no source of this sink's channel sets one, " +
		"so every event will go to the dead-letter file\n" +
		"  If the event bodies contain a time, extract it with a regex_extractor or json_header interceptor.\n" +
		"  To use the arrival time instead, which files old events under today's date, add these lines:\n    " + strings.Join(lines, "\n    ")}}
}

// timestampInterceptorLines returns the configuration that adds a timestamp interceptor
// after the source's existing ones.
func timestampInterceptorLines(source component.FlowSource) []string {
	name := "arrival"
	for slices.Contains(source.InterceptorNames, name) {
		name += "2"
	}
	key := source.KeyPrefix + "interceptors"
	return []string{
		key + " = " + strings.Join(append(slices.Clone(source.InterceptorNames), name), " "),
		key + "." + name + ".type = timestamp",
		key + "." + name + ".preserveExisting = true",
	}
}

func (s *sink) needsTimestamp() bool {
	return s.naming.dir.NeedsTimestamp() || s.naming.prefix.NeedsTimestamp()
}
