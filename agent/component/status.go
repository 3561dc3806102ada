package component

import "time"

// A State is a stage in a component's life, under Flume's name for it.
type State string

// The states.
const (
	StateIdle  State = "IDLE"  // built, and not yet started
	StateStart State = "START" // working
	StateStop  State = "STOP"
	StateError State = "ERROR" // failing, and being tried again, or a sink that hangs
)

// Status is a snapshot of a source, a channel or a sink.
type Status struct {
	Name string
	Type string

	State State
	// Err is the last failure, while State is StateError.
	Err error
	// FailingSince is when the current run of failures began, while State is StateError.
	FailingSince time.Time
	// Stuck is whether that run has lasted a minute. A sink that is no longer
	// tried, such as a standby, is not stuck, but keeps its State and Err.
	Stuck bool
	// Conditions are all that is wrong with the component now, that failure included.
	Conditions []Condition
	// Losses are the totals of what it has lost, by reason.
	Losses []LossTotal
	// Lag is nil unless the component is running and measures it.
	Lag *Lag
	// LastSuccess is when a sink last delivered events, or zero.
	LastSuccess time.Time
	// Started and Stopped are zero until they have happened.
	Started, Stopped time.Time

	// Counts only increase, and Gauges may decrease. Both use Flume's names. Counts has
	// every counter that Flume gives a component of this role, plus Millrace's own:
	// RestartCount, DeadLetterCount for sources and sinks, and EventUnroutedCount and
	// OptionalMissCount for sources.
	Counts, Gauges map[string]int64

	// Channels are those that a source feeds, or the one that a sink drains.
	Channels []string
	// Interceptors are the types of a source's interceptors.
	Interceptors []string
	// Drops has an entry for each of those interceptors, in the same order.
	Drops []InterceptorDrops
	// RefusedBy names the channels that are now refusing a source's events, or holding
	// them back. Each of those channels has a condition that gives the cause.
	RefusedBy []string
	// Chooser is the type of a source's selector, or of a sink's processor.
	Chooser string
	// Group is the name of a sink's group, if it has one.
	Group string
	// Fill is set for a channel.
	Fill Fill
	// Full is whether a channel is at a limit, or is refusing batches for lack of
	// capacity. Required is whether any source's senders are then held back.
	Full, Required bool
}

// InterceptorDrops counts the events that one interceptor has dropped on purpose.
type InterceptorDrops struct {
	Name, Type string
	Events     int64
}
