// Package sinkgroup holds the built-in sink processors, which choose the sink of
// a group that takes the next events, and the selectors for load balancing.
package sinkgroup

import "example.com/millrace/agent/component"

const javaPackage = "org.apache.flume.sink."

// Processors returns the built-in sink processors.
func Processors() component.Types[component.SinkProcessor] {
	return component.Types[component.SinkProcessor]{
		{Name: "default", Default: true, Aliases: []string{javaPackage + "DefaultSinkProcessor"}, Help: singleHelp, New: newSingle},
		{
			Name: "failover", Aliases: []string{javaPackage + "FailoverSinkProcessor"},
			Help: failoverHelp,
			New:  newFailover,
		},
		{
			Name: "load_balance", Aliases: []string{javaPackage + "LoadBalancingSinkProcessor"},
			Help: loadBalanceHelp,
			New:  newLoadBalance,
		},
	}
}

// Selectors returns the built-in orders of the load_balance processor.
func Selectors() component.Types[component.SinkSelector] {
	const outer = javaPackage + "LoadBalancingSinkProcessor$"
	return component.Types[component.SinkSelector]{
		{Name: "round_robin", Aliases: []string{outer + "RoundRobinSinkSelector"}, Help: roundRobinHelp, New: newRoundRobin},
		{Name: "random", Aliases: []string{outer + "RandomOrderSinkSelector"}, Help: randomHelp, New: newRandom},
		{Name: "fixed", Help: fixedHelp, New: newFixed},
	}
}
