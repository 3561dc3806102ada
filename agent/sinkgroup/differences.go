package sinkgroup

import "example.com/millrace/agent/component"

func (f *failover) Differences() component.Differences {
	return component.Differences{}.
		If(f.tied, "Sinks of equal priority are all used, in their written order; Flume uses only one of them.").
		If(f.unranked > 1, "Sinks with no priority are tried in their written order; Flume uses the order of a hash table.")
}

func (l *loadBalance) Differences() component.Differences {
	_, isFixed := l.selector.(fixed)
	return component.DifferencesOf(l.selector).
		If(len(l.members) == 1, "A group of one sink runs; Flume drops the group and its sink.").
		If(isFixed, "Flume has no `fixed` selector, and ignores a sink group that uses it.")
}
