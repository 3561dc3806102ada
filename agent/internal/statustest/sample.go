// Package statustest gives tests of monitoring a status to show.
package statustest

import (
	"errors"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
)

// SinkFailure is the error of the sample's sink. It has markup, which must stay text.
const SinkFailure = "dial tcp collector.example.com:4545: <b>refused</b>"

// Sample returns an agent with one source, one channel and one failing sink.
func Sample() agent.Status {
	started := time.UnixMilli(1709622489000)
	return agent.Status{
		Name: "a1", State: component.StateStart,
		Sources: []component.Status{{
			Name: "r1", Type: "avro", State: component.StateStart, Started: started, Channels: []string{"c1"},
			Counts: map[string]int64{"EventAcceptedCount": 10, "MyOwn-ThingCount": 2}, Gauges: map[string]int64{"OpenConnectionCount": 1},
		}},
		Channels: []component.Status{{
			Name: "c1", Type: "file", State: component.StateStart, Started: started, Counts: map[string]int64{"EventPutSuccessCount": 10},
			Fill: component.Fill{Events: 3, Capacity: 100, Bytes: 600, ByteCapacity: 1200, Durable: true},
		}},
		Sinks: []component.Status{{
			Name: "k1", Type: "avro", State: component.StateError, Channels: []string{"c1"},
			Conditions: []component.Condition{{
				Kind: "failing", Severity: component.Failing, Since: started, Summary: "connection refused", Err: errors.New(SinkFailure),
				NextStep: "Start the destination.",
			}},
			Counts: map[string]int64{"EventDrainSuccessCount": 7},
		}},
	}
}
