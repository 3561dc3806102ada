package monitor

import (
	"iter"

	"example.com/millrace/agent"
)

type role string

const (
	source  role = "source"
	channel role = "channel"
	sink    role = "sink"
)

// components yields the sources, the channels and then the sinks.
func components(status agent.Status) iter.Seq2[role, agent.ComponentStatus] {
	return func(yield func(role, agent.ComponentStatus) bool) {
		all := func(r role, list []agent.ComponentStatus) bool {
			for _, c := range list {
				if !yield(r, c) {
					return false
				}
			}
			return true
		}
		_ = all(source, status.Sources) && all(channel, status.Channels) && all(sink, status.Sinks)
	}
}
