// Package loader turns Flume configuration into the components of one agent,
// configured and not yet opened. It opens no port and touches no data, so
// checking a file and running it share every step.
package loader

import (
	"log/slog"

	"example.com/millrace/agent/component"
)

// A Plan is one agent's flow. Each list is in its written order.
type Plan struct {
	Agent string
	// StateDir is this agent's own directory. Each component's is below it, as
	// <role>s/<escaped name>: channels/c1, for one.
	StateDir string
	Sources  []*Source
	Channels []*Channel
	// Groups has a group of one for each sink that the file puts in none.
	Groups []*Group
	// Differences are the ways in which the agent will not behave as under Flume.
	Differences []Difference

	probers         []prober
	defaultSelector string
}

// A Node is one configured component.
type Node[T component.Component] struct {
	Name string
	// Type is the Name of its type in the registry.
	Type      string
	Component T
	// These are what the component was given.
	Counters   *component.Counters
	Health     *component.Health
	Goroutines *component.Goroutines
	Log        *slog.Logger
	StateDir   string
	// Fingerprint is the same in two plans if the component's own keys are, with
	// those of the parts inside it. A reload leaves such a component running.
	Fingerprint [32]byte
}

// A Source is a source and the way from it to its channels.
type Source struct {
	Node[component.Source]
	Interceptors []Node[component.Interceptor]
	Selector     Node[component.ChannelSelector]
	Channels     []string
}

// A Channel is a channel.
type Channel = Node[component.Channel]

// A Sink is a sink and the channel that it drains.
type Sink struct {
	Node[component.Sink]
	Channel string
}

// A Group is the sinks that one processor drives. The node's name is the
// group's, or empty for a lone sink's.
type Group struct {
	Node[component.SinkProcessor]
	Sinks []*Sink
}
