// Package selector holds the built-in channel selectors, which choose the
// channels for each of a source's events.
package selector

import "example.com/millrace/agent/component"

const javaPackage = "org.apache.flume.channel."

// Types returns the built-in channel selectors.
func Types() component.Types[component.ChannelSelector] {
	return component.Types[component.ChannelSelector]{
		{
			Name: "replicating", Aliases: []string{javaPackage + "ReplicatingChannelSelector"},
			Default: true,
			Help:    replicatingHelp,
			New:     newReplicating,
		},
		{
			Name: "multiplexing", Aliases: []string{javaPackage + "MultiplexingChannelSelector"},
			Help: multiplexingHelp,
			New:  newMultiplexing,
		},
		{
			Name: "load_balancing", Aliases: []string{javaPackage + "LoadBalancingChannelSelector"},
			Help: loadBalancingHelp,
			New:  newLoadBalancing,
		},
	}
}
