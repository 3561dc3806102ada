package channel

import (
	"cmp"
	"context"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

const (
	defaultMemoryCapacity = 100_000
	// sharedBytes is the budget of all memory channels that have no byteCapacity.
	sharedBytes = 256 << 20
)

const memoryHelp = "Holds events in memory. Those that have waited a second are also written to the state directory, and " +
	"all the rest are written there when the agent stops. A crash loses nothing from TAILDIR, spooldir or Kafka, and about a second of what other " +
	"sources had acknowledged. The size of a batch is limited by `capacity`, not by `transactionCapacity`."

type memory struct {
	core
	shared       *budget
	byteCapacity int64 // negative if unset
	writeBehind  bool
	disk         seglog.FS

	saver   atomic.Pointer[saver] // nil while closed
	unsaved []event.Event         // what the last Close could not write; core.mu guards it
}

func newMemory(shared *budget) *memory {
	return &memory{core: core{amountOf: footprint}, shared: shared, byteCapacity: -1, disk: seglog.OS{}}
}

func (m *memory) Keys() []config.Key {
	return append(m.capacityKeys(defaultMemoryCapacity),
		config.Size(&m.byteCapacity, "byteCapacity", "Maximum bytes in the channel, counting bodies, headers, and an overhead of 48 bytes for each event and 32 for "+
			"each header. 0 means no limit. Memory channels that do not set this key share 256 MiB, or less under a [memory limit](kubernetes.md#memory)."),
		config.Bool(&m.writeBehind, "writeBehind", "Whether events that have waited a second are written to disk. If not, "+
			"a crash loses every event in the channel, except those from sources that can reread their input.").Default(true),
		config.Unused("byteCapacityBufferPercentage", "byteCapacity counts headers too"),
	)
}

func (m *memory) Configure(setup *component.Setup) error {
	bytes := m.shared
	if m.byteCapacity >= 0 {
		bytes = &budget{bytes: min(cmp.Or(m.byteCapacity, unlimited), unlimited)}
	}
	m.configure(setup, defaultMemoryCapacity, bytes)
	return nil
}

// DirsOnDisk tells "millrace channel" where the events are. A memory channel uses only
// its state directory.
func (*memory) DirsOnDisk() flumechannel.Dirs { return flumechannel.Dirs{} }

func (m *memory) Open(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queue.Load() != nil {
		return errOpen
	}
	s, err := openSaver(m)
	if err != nil {
		return err
	}
	m.recordDirs(m.disk)
	s.store.add(m.unsaved, nil)
	held := footprint(component.SizeOf(m.unsaved))
	if s.backlog != nil {
		held.events += s.backlog.atOpen.Events
	}
	m.limiter.open(held)
	m.unsaved = nil
	m.queue.Store(s.queue)
	m.saver.Store(s)
	s.start()
	return nil
}

func (m *memory) Put(ctx context.Context, events []event.Event, size component.Size, receipt *component.Receipt) error {
	return m.put(ctx, size, func() error {
		s := m.saver.Load()
		s.store.add(events, receipt)
		s.added.Send()
		return nil
	})
}

func (m *memory) Flush() {
	if s := m.saver.Load(); s != nil && s.store.unsaved().len() > 0 {
		s.flush.Send()
	}
}

func (m *memory) Fill() component.Fill {
	fill := m.fill()
	if s := m.saver.Load(); s != nil {
		fill.Unsaved = int64(s.store.unsaved().len())
		if s.backlog != nil {
			// Saved events take no memory, so the channel can hold that much more.
			saved := s.backlog.bytes()
			fill.Bytes += saved
			if fill.ByteCapacity > 0 {
				fill.ByteCapacity += saved
			}
		}
	}
	return fill
}

func (m *memory) Close(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queue.Load() == nil {
		return nil
	}
	defer m.saver.Store(nil)
	m.closeQueue()
	unsaved, err := m.saver.Load().finish(ctx)
	m.unsaved = unsaved
	return err
}
