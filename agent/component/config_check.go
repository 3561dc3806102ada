package component

import (
	"context"

	"example.com/millrace/config"
)

// A Prober is a component that can try its destinations and paths before the
// agent is started, for millrace check --connect. A running agent also probes a copy of a
// sink that has failed and is given no more events, to learn when its destination is back.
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
	// Note is information that is not a failure, such as that a port
	// is in use. It is usually empty.
	Note string
}

// A Differ is a component that can behave differently from Flume's.
type Differ interface {
	// Differences lists every way in which the type can differ, and marks those that
	// apply under the component's keys. millrace check calls it after Configure and
	// prints the marked ones. The reference page calls it on a new, unconfigured
	// component and prints them all.
	Differences() Differences
}

// A Difference is one way in which a component can differ from Flume's.
type Difference struct {
	// Text is a short sentence. It must not contain a key's value, which may be secret.
	Text    string
	Applies bool
}

// Differences is a list that [Differences.Always] and [Differences.If] extend, as
// append does.
type Differences []Difference

// Always adds sentences that apply under any keys.
func (d Differences) Always(sentences ...string) Differences { return d.If(true, sentences...) }

// If adds sentences that apply only if the condition holds.
func (d Differences) If(condition bool, sentences ...string) Differences {
	for _, text := range sentences {
		d = append(d, Difference{Text: text, Applies: condition})
	}
	return d
}

// Applicable returns the sentences that apply.
func (d Differences) Applicable() []string {
	var sentences []string
	for _, difference := range d {
		if difference.Applies {
			sentences = append(sentences, difference.Text)
		}
	}
	return sentences
}

// DifferencesOf returns c's differences, or nil if c is not a [Differ]. A component
// uses it to include the differences of its [Nested] components in its own.
func DifferencesOf(c Component) Differences {
	if differ, ok := c.(Differ); ok {
		return differ.Differences()
	}
	return nil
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

// A FlumeNumber is a number as Flume reads it. Its default may differ from Millrace's.
type FlumeNumber struct {
	Default int
	// Keys are case-sensitive, and the first that is set wins.
	Keys []string
}

// FlumeBatchSize returns the [InFlume] of a source or a sink with that batch size.
func FlumeBatchSize(fallback int, keys ...string) InFlume {
	return InFlume{BatchSize: FlumeNumber{Default: fallback, Keys: keys}}
}

// A Recipe is a job that users' own Java classes often do, and the keys with which
// a type does it. millrace check cannot know what a class does, so it prints
// "If it ..." before a recipe, and only for a class whose name hints at the job.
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
	// same rules as Configure. Only millrace check shows more than a message's first line.
	Inspect(flow Flow) []config.Warning
}

// A Flow is an agent's sources and channels, as one sink sees them. They are
// configured, and may never be opened.
type Flow struct {
	Sources  []FlowSource
	Channels []Channel
	// Drained is the channel that the sink reads from.
	Drained Channel
}

// A FlowSource is a source in a [Flow].
type FlowSource struct {
	Source Source
	// Type and Interceptors are the names of types in the registry.
	Type         string
	Interceptors []string
	// KeyPrefix begins each of the source's keys, as "a1.sources.r1." does. With
	// InterceptorNames, it lets a warning give lines to paste.
	KeyPrefix        string
	InterceptorNames []string
	// Feeds is whether the source writes to the sink's channel.
	Feeds bool
}
