package workload

import (
	"fmt"

	"example.com/millrace/agent/test/internal/flume"
)

const (
	// ManyComponents is the size of a large configuration.
	ManyComponents = 501
	// ComponentsInFlow counts a flow's source, channel and sink.
	ComponentsInFlow = 3
)

// ManyFlows returns flows with the given number of components in all. Each is an
// Avro source with two interceptors, a memory channel and the given sink.
func ManyFlows(components int, sink map[string]string) map[string]flume.Flow {
	flows := map[string]flume.Flow{}
	for i := range components / ComponentsInFlow {
		name := fmt.Sprint("f", i)
		flows[name] = flume.Flow{Sink: sink, Channel: map[string]string{"capacity": "1000"}, Source: map[string]string{
			"type": "avro", "interceptors": "when what", "interceptors.when.type": "timestamp",
			"interceptors.what.type": "static", "interceptors.what.key": "app", "interceptors.what.value": name,
		}}
	}
	return flows
}
