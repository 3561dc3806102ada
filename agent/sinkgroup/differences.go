package sinkgroup

import "example.com/millrace/agent/component"

func (f *failover) Differences() component.Differences {
	return component.Differences{}.
		If(f.tied, "Sinks of equal priority are all used, in their written order; Flume uses only one of them.").
		If(f.unranked > 1, "Sinks with no priority rank in their written order, rather than in a hash table's.")
}

func (l *loadBalance) Differences() component.Differences {
	_, isFixed := l.selector.(fixed)
	return component.DifferencesOf(l.selector).
		If(len(l.members) == 1, "A group of one sink runs; Flume drops it, and the sink.").
		If(isFixed, "Flume has no `fixed` selector, and drops a group that names it.")
}
