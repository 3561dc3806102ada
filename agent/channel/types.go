// Package channel has the built-in channels, which hold events between an
// agent's sources and its sinks.
package channel

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/backlog"
)

// The channel commands find these by their method.
var _, _ backlog.Keeper = (*memory)(nil), (*file)(nil)

// Types returns the built-in channels. The memory channels made from one result
// share one budget of bytes, unless they set their own.
func Types() component.Types[component.Channel] {
	const flume = "org.apache.flume.channel."
	shared := &budget{bytes: sharedBytes}
	return component.Types[component.Channel]{
		{
			Name: "memory", Aliases: []string{flume + "MemoryChannel"},
			Help: memoryHelp, Differences: new(memory).unlike().All,
			New: func() component.Channel { return newMemory(shared) },
		},
		{
			Name: "file", Aliases: []string{flume + "file.FileChannel"},
			Help: fileHelp, Differences: newFile().unlike().All,
			New: func() component.Channel { return newFile() },
		},
		{
			Name: "spillablememory", Aliases: []string{flume + "SpillableMemoryChannel"},
			Help: spillableHelp, Differences: (&spillable{file: newFile()}).unlike().All,
			New: func() component.Channel { return &spillable{file: newFile()} },
		},
	}
}
