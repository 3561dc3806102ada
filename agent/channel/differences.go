package channel

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
)

func (m *memory) Differences() component.Differences {
	return component.Differences{}.
		Always("At a stop, the events that a memory channel holds are saved in the state directory, and are delivered after the next start; Flume discards them.").
		If(m.writeBehind, "Events that have waited a second are also written to the state directory, and survive a crash; Flume loses them.").
		If(m.capacity == defaultMemoryCapacity, "The default `capacity` is 100,000, where Flume's is 100.").
		If(m.byteCapacity < 0, "Memory channels with no `byteCapacity` share at most 256 MiB, where Flume gives each 80% of its heap.").
		If(m.byteCapacity > 0, "`byteCapacity` counts headers and bodies, where Flume counts only bodies.")
}

func (f *file) Differences() component.Differences {
	present, _ := flumechannel.HasLogs(f.dirs.Data...) // Probe reports a directory that cannot be read
	return component.Differences{}.
		If(present, "If the directories contain a Flume file channel, the first start imports its remaining events "+
			"and moves Flume's files to a subdirectory.").
		Always("Flume cannot read this channel's files: empty it with `millrace agent --drain` before you return to Flume.").
		If(len(f.dirs.Data) > 1, "Events go to one of `dataDirs`, where Flume spreads them over all of them.")
}

func (s *spillable) Differences() component.Differences {
	return s.file.Differences().Always("Every event is written to disk, where Flume writes only the overflow.")
}
