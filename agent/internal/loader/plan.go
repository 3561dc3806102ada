// Package loader turns Flume configuration into the components of one agent,
// configured and not yet opened. It opens no port and touches no data, so
// checking a file and running it share every step.
package loader

import (
	"example.com/millrace/agent/component"
)

// A Plan is one agent's flow. Each list is in its written order.
type Plan struct {
	Agent string
	// StateDir is this agent's own directory. Each component's is below it, as
	// <role>s/<escaped name>: for example, channels/c1.
	StateDir string
	Sources  []*Source
	Channels []*Channel
	// Groups includes a group of one for each sink that is in no sink group.
	Groups []*Group
	// Differences are the ways in which the agent will not behave as under Flume.
	Differences []Difference
	// Exposures are the ports that other hosts could use without authenticating.
	Exposures []Exposure

	probers         []prober
	defaultSelector string
}

// A Node is one configured component.
type Node[T component.Component] struct {
	// Setup has the name, log, counters and so on that the component was given.
	component.Setup
	// Type is the Name of its type in the registry.
	Type      string
	Component T
	// Fingerprint is a hash of the component's keys, including those of nested
	// components. A reload leaves a component running if its fingerprint is unchanged.
	Fingerprint [32]byte
	// NewProber configures a silent copy of the component, since only one that is never
	// opened may be probed. It is nil unless the component is a Prober.
	NewProber func() (component.Prober, error)

	section *section
}

// A Source is a source with its interceptors, selector and channels.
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
// group's name, or empty for a sink that is in no sink group.
type Group struct {
	Node[component.SinkProcessor]
	Sinks []*Sink
}
