// Package sink has the built-in sinks, which write a channel's events to their
// next stage.
package sink

import "example.com/millrace/agent/component"

// Types returns the built-in sinks.
func Types() component.Types[component.Sink] {
	return component.Types[component.Sink]{
		avroType(),
		thriftType(),
		loggerType(),
		nullType(),
		fileRollType(),
		httpType(),
		elasticsearchType(),
		otlpType(),
	}
}

// defaultBatchSize is the same for all of Flume's sinks that have one.
const defaultBatchSize = 100

// inFlightGrace is the fraction of the stop timeout that a write may use to finish. A
// cancelled write may have been delivered, and would then be repeated.
const inFlightGrace = 0.75
