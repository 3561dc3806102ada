package channel

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumelog"
)

func (m *memory) Differences() component.Differences {
	return component.Differences{}.
		Always("What a memory channel holds at a stop is saved in the state directory and delivered after the next start; Flume discards it.").
		If(m.writeBehind, "Events that have waited a second are also written to the state directory, and survive a crash; in Flume none does.").
		If(m.capacity == defaultMemoryCapacity, "The default `capacity` is 100,000, where Flume's is 100.").
		If(m.byteCapacity < 0, "Memory channels with no `byteCapacity` share 256 MiB, where Flume gives each 80% of its heap.").
		If(m.byteCapacity > 0, "`byteCapacity` counts whole events, where Flume counts bodies.")
}

func (f *file) Differences() component.Differences {
	present, _ := flumelog.HasLogs(f.dirs.Data...) // Probe reports a folder that cannot be read
	return component.Differences{}.
		If(present, "On folders that hold Flume's file channel, the first start takes over the events that are left, "+
			"and moves Flume's files aside.").
		Always("Flume cannot read this channel's files: empty it with `millrace agent --drain` before going back.").
		If(len(f.dirs.Data) > 1, "Events go to one of `dataDirs`, where Flume spreads them over all.")
}

func (s *spillable) Differences() component.Differences {
	return s.file.Differences().Always("Every event is written to disk, where Flume writes only the overflow.")
}
