package component

import (
	"context"

	"example.com/millrace/config"
)

// A Prober is a component that can try its destinations and paths before the
// agent is started, for millrace check --connect.
type Prober interface {
	// Probe connects, logs in and checks permissions as far as it can without
	// writing, creating or consuming anything. It is called after Configure, on a
	// component that is never opened, and returns soon after ctx ends.
	Probe(ctx context.Context) []Finding
}

// A Finding is the result of trying one destination or path.
type Finding struct {
	// Target says what was tried, such as "broker mq1:9092". It holds no secret.
	Target string
	// Err is nil if that worked.
	Err error
	// Note is for what is no failure and still worth knowing, such as a port that
	// is in use. It is usually empty.
	Note string
}

// A Differ is a component that does not behave quite as Flume's does.
type Differ interface {
	// Differences returns a short sentence for each way that matters under the
	// component's present keys. It is called after Configure. No sentence may hold
	// a key's value.
	Differences() []string
}

// DifferencesOf returns those of c, if it is a [Differ]. A component passes on
// those of its [Nested] ones with it.
func DifferencesOf(c Component) []string {
	if differ, ok := c.(Differ); ok {
		return differ.Differences()
	}
	return nil
}

// Unlike collects the ways in which a type can differ from Flume's, and notes which
// of them apply to one component. Each is thus written once, for both
// [Type.Differences] and [Differ].
type Unlike struct{ All, Applying []string }

// Always adds sentences that apply under any keys.
func (u *Unlike) Always(sentences ...string) *Unlike { return u.If(true, sentences...) }

// If adds sentences that apply only if the condition holds.
func (u *Unlike) If(condition bool, sentences ...string) *Unlike {
	u.All = append(u.All, sentences...)
	if condition {
		u.Applying = append(u.Applying, sentences...)
	}
	return u
}

// InFlume describes how Flume reads a type's keys. From it, millrace check finds
// the parts of a flow that run here and that Flume would not start.
type InFlume struct {
	// BatchSize is set for a source or a sink that Flume does not start if this is
	// above the TransactionCapacity of its channel.
	BatchSize FlumeNumber
	// TransactionCapacity and Capacity are set for a channel that Flume drops if the
	// first is above the second.
	TransactionCapacity, Capacity FlumeNumber
	// IgnoredKeys are spellings that Flume's guide shows and its code ignores. They
	// take effect here.
	IgnoredKeys []string
}

// A FlumeNumber is a number as Flume reads it. Its default may differ from ours.
type FlumeNumber struct {
	Default int
	// Keys match in their exact letter case, and the first that is set wins.
	Keys []string
}

// FlumeBatchSize returns the [InFlume] of a source or a sink with that batch size.
func FlumeBatchSize(fallback int, keys ...string) InFlume {
	return InFlume{BatchSize: FlumeNumber{Default: fallback, Keys: keys}}
}

// A Recipe is a job that users' own Java classes often do, and the keys with which
// a type does it. Only its author knows what a class does, so millrace check offers
// a recipe on that condition, and only for a class whose name hints at the job.
type Recipe struct {
	// Job completes "If it ...", as "drops bodies that are not JSON" does.
	Job string
	// Hints are in lower case. The name of the class must contain one of them.
	Hints []string
	// Lines follow the type key. Each is "key = value", or a comment.
	Lines []string
}

// An Inspector is a sink whose work depends on the rest of its agent. A reload
// that changes any source or channel replaces it.
type Inspector interface {
	// Inspect runs once, when every component has been configured, and under the
	// same rules as Configure.
	Inspect(flow Flow) []config.Warning
}

// A Flow is an agent's sources and channels, as one sink sees them. They are
// configured, and may never be opened.
type Flow struct {
	Sources  []FlowSource
	Channels []Channel
	// Drained is the sink's own channel.
	Drained Channel
}

// A FlowSource is a source in a [Flow].
type FlowSource struct {
	Source Source
	// Type and Interceptors are the names of types in the registry.
	Type         string
	Interceptors []string
	// Feeds is whether the source writes to the sink's channel.
	Feeds bool
}
