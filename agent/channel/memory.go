package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumelog"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

const (
	defaultMemoryCapacity = 100
	// sharedBytes is the budget of all memory channels that have no byteCapacity.
	sharedBytes = 256 << 20
	// savedRecordBytes bounds a record of a save, and so the memory to read it.
	savedRecordBytes = 128 << 10
)

const memoryHelp = "Holds events in memory, so a crash loses them. A clean stop does not. Only `capacity` limits a batch."

type memory struct {
	core
	shared       *budget
	byteCapacity int64 // negative if unset

	// core.mu guards these.
	pages   *pageStore
	unsaved [][]event.Event // what the last Close could not write
}

func newMemory(shared *budget) *memory { return &memory{shared: shared, byteCapacity: -1} }

func (m *memory) Keys() []config.Key {
	return append(m.capacityKeys(defaultMemoryCapacity),
		config.Size(&m.byteCapacity, "byteCapacity", "Most bytes held: bodies, headers, 48 for each event and 32 for "+
			"each header. 0 means no limit. Channels without it share 256 MiB."),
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

// FoldersOnDisk implements [backlog.Keeper]. A save is in the state folder alone.
func (*memory) FoldersOnDisk() flumelog.Folders { return flumelog.Folders{} }

func (m *memory) Open(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queue != nil {
		return errOpen
	}
	stores, saved, err := m.openBacklogs(seglog.Options{FS: seglog.OS{}}, m.stateDir)
	if err != nil {
		return err
	}
	m.markTrail(seglog.OS{})
	held := amount{events: saved}
	m.pages = newPageStore(&m.room)
	for _, events := range m.unsaved {
		m.pages.add(events)
		held = held.plus(footprint(component.SizeOf(events)))
	}
	m.unsaved = nil
	m.room.open(held)
	m.queue = &queue{stores: append(stores, m.pages)}
	return nil
}

func (m *memory) Reserve(ctx context.Context, size component.Size, wait time.Duration) error {
	return m.room.reserve(ctx, footprint(size), wait)
}

func (m *memory) Overfill(size component.Size) error { return m.room.overfill(footprint(size)) }

func (m *memory) Unreserve(size component.Size) { m.room.unreserve(footprint(size)) }

func (m *memory) Put(ctx context.Context, events []event.Event, size component.Size, _ *component.Receipt) error {
	return m.put(ctx, footprint(size), func() error {
		m.pages.add(events)
		return nil
	})
}

func (m *memory) Fill() component.Fill { return m.room.fill() }

// Close appends what is in memory to what is left of an earlier save, which is
// all older.
func (m *memory) Close(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queue == nil {
		return nil
	}
	uncommitted, closeErr := m.shut()
	var held [][]event.Event
	for _, r := range uncommitted {
		if r.from == m.pages {
			held = append(held, r.Events)
		}
	}
	held, m.pages = append(held, m.pages.unread()...), nil
	count := countEvents(held)
	if count == 0 {
		return closeErr
	}
	var err error
	if m.unsaved, err = m.save(held); err != nil {
		return errors.Join(closeErr, fmt.Errorf("cannot save %d of %d events, which are lost if the agent exits: %w",
			countEvents(m.unsaved), count, err))
	}
	m.log.Info("saved the channel's events for the next start", "events", count, "folder", m.stateDir)
	return closeErr
}

// save writes batches to the state folder, and returns those that it could not.
func (m *memory) save(batches [][]event.Event) ([][]event.Event, error) {
	if m.stateDir == "" {
		return batches, errors.New("the channel has no state folder")
	}
	// Nobody waits for a single record, so syncs are left to the end of a segment.
	log, err := seglog.Open(m.stateDir, seglog.Options{Logger: m.log, SyncInterval: time.Hour})
	if err != nil {
		return batches, err
	}
	rest, err := appendAll(log, batches)
	if closeErr := log.Close(); closeErr != nil {
		return batches, errors.Join(err, closeErr)
	}
	return rest, err
}

func appendAll(log *seglog.Log, batches [][]event.Event) (rest [][]event.Event, err error) {
	for i, events := range batches {
		for len(events) > 0 {
			count := 0
			for bytes := 0; count < len(events) && bytes < savedRecordBytes; count++ {
				bytes += events[count].Size()
			}
			if err := log.Append(events[:count]); err != nil {
				return append([][]event.Event{events}, batches[i+1:]...), err
			}
			events = events[count:]
		}
	}
	return nil, nil
}

func countEvents(batches [][]event.Event) (count int) {
	for _, events := range batches {
		count += len(events)
	}
	return count
}
