package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumelog"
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
	"at a stop so are the rest. A crash loses nothing from TAILDIR, spooldir or Kafka, and about a second of what other " +
	"sources had acknowledged. Only `capacity` limits a batch."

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
	return &memory{shared: shared, byteCapacity: -1, disk: seglog.OS{}}
}

func (m *memory) Keys() []config.Key {
	return append(m.capacityKeys(defaultMemoryCapacity),
		config.Size(&m.byteCapacity, "byteCapacity", "Most bytes held: bodies, headers, 48 for each event and 32 for "+
			"each header. 0 means no limit. Channels without it share 256 MiB, or less under a [memory limit](kubernetes.md#memory)."),
		config.Bool(&m.writeBehind, "writeBehind", "Whether events that have waited a second are written to disk. If not, "+
			"a crash loses all that the channel holds from sources that cannot read again.").Default(true),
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
func (*memory) DirsOnDisk() flumelog.Dirs { return flumelog.Dirs{} }

func (m *memory) Open(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queue != nil {
		return errOpen
	}
	s := newSaver(m)
	stores, held, err := m.openSave(s)
	if err != nil {
		return errors.Join(fmt.Errorf("opening saved events: %w", err), s.store.close())
	}
	m.recordDirs(m.disk)
	s.store.add(m.unsaved, nil)
	m.limiter.open(held.plus(footprint(component.SizeOf(m.unsaved))))
	m.unsaved = nil
	m.queue = &queue{stores: append(stores, s.store)}
	m.saver.Store(s)
	s.start()
	return nil
}

// openSave returns a store of the events that an earlier run saved, if there are any.
func (m *memory) openSave(s *saver) ([]store, amount, error) {
	if exists, err := seglog.Exists(m.disk, m.stateDir); !exists {
		return nil, amount{}, err
	}
	if err := s.openLog(); err != nil {
		return nil, amount{}, err
	}
	count := s.log.Status().Events
	m.log.Info("delivering saved events first", "events", count, "directory", m.stateDir)
	s.backlog = newSavedBacklog(s.log, m.stateDir)
	m.limiter.ages.watch(s.backlog)
	return []store{&savedStore{logStore: logStore{log: s.log, limiter: &m.limiter}, backlog: s.backlog}}, amount{events: count}, nil
}

func (m *memory) Reserve(ctx context.Context, size component.Size, wait time.Duration) error {
	return m.limiter.reserve(ctx, footprint(size), wait)
}

func (m *memory) Overfill(size component.Size) error { return m.limiter.overfill(footprint(size)) }

func (m *memory) Unreserve(size component.Size) { m.limiter.unreserve(footprint(size)) }

func (m *memory) Put(ctx context.Context, events []event.Event, size component.Size, receipt *component.Receipt) error {
	return m.put(ctx, footprint(size), func() error {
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
	fill := m.limiter.fill()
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
	if m.queue == nil {
		return nil
	}
	defer m.saver.Store(nil)
	oldest := m.limiter.ages.oldest()
	closeErr := m.closeQueue()
	unsaved, err := m.saver.Load().finish(ctx, oldest)
	m.unsaved = unsaved
	return errors.Join(closeErr, err)
}
