// Package channel has the built-in channels, which hold events between an
// agent's sources and its sinks.
package channel

import (
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/membudget"
)

// Types returns the built-in channels. The memory channels made from one result
// share one budget of bytes, unless they set their own.
func Types() component.Types[component.Channel] {
	const flume = "org.apache.flume.channel."
	// The memory limit may be set after the registry is made.
	shared := sync.OnceValue(func() *budget { return &budget{bytes: int64(membudget.Share(sharedBytes, 3))} })
	return component.Types[component.Channel]{
		{
			Name: "memory", Aliases: []string{flume + "MemoryChannel"},
			Help:    memoryHelp,
			InFlume: flumeLimits(100, "capacity", 100),
			New:     func() component.Channel { return newMemory(shared()) },
		},
		{
			Name: "file", Aliases: []string{flume + "file.FileChannel"},
			Help:    fileHelp,
			InFlume: flumeLimits(10_000, "capacity", 1_000_000),
			New:     func() component.Channel { return newFile() },
		},
		{
			Name: "spillablememory", Aliases: []string{flume + "SpillableMemoryChannel"},
			Help:    spillableHelp,
			InFlume: flumeLimits(10_000, "overflowCapacity", 100_000_000),
			New:     func() component.Channel { return &spillable{file: newFile()} },
		},
	}
}

// flumeLimits takes Flume's defaults, which need not be ours.
func flumeLimits(transactionCapacity int, capacityKey string, capacity int) component.InFlume {
	return component.InFlume{
		TransactionCapacity: component.FlumeNumber{Default: transactionCapacity, Keys: []string{"transactionCapacity"}},
		Capacity:            component.FlumeNumber{Default: capacity, Keys: []string{capacityKey}},
	}
}
