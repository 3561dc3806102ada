package seglog

import (
	"sync"

	"example.com/millrace/event"
)

// maxPooledBuffer keeps one huge batch from holding on to its memory.
const maxPooledBuffer = 4 << 20

// A group is the appends that share one write and one sync.
type group struct {
	written sync.WaitGroup
	err     error
}

// A groupBuilder collects the next group while the previous one is being written.
type groupBuilder struct {
	mu      sync.Mutex
	forming *group
	records []byte // of the forming group
}

// Append stores each batch as one record, and returns once they are synced. After
// an error the log does not have them, unless truncating them failed too and the
// log is reopened before any other append.
func (l *Log) Append(batches ...[]event.Event) error {
	g, leads, err := l.groups.join(batches)
	if g == nil {
		return err
	}
	if !leads {
		g.written.Wait()
		return g.err
	}
	w := &l.writer
	w.mu.Lock()
	// Two buffers take turns: one group forms while another is written.
	w.records = l.groups.finish(w.records[:0])
	g.err = l.write(w.records)
	if cap(w.records) > maxPooledBuffer {
		w.records = nil
	}
	w.mu.Unlock()
	g.written.Done()
	return g.err
}

// join adds batches to the forming group, and returns no group if they have no events.
// The caller that starts a group is its leader, and must write it.
func (b *groupBuilder) join(batches [][]event.Event) (g *group, leads bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	records := b.records
	for _, events := range batches {
		if len(events) == 0 {
			continue
		}
		if records, err = appendRecord(records, events); err != nil {
			return nil, false, err
		}
	}
	if len(records) == len(b.records) {
		return nil, false, nil
	}
	b.records, leads = records, b.forming == nil
	if leads {
		b.forming = new(group)
		b.forming.written.Add(1)
	}
	return b.forming, leads, nil
}

// finish returns the group's records. Later appends start a new group, in buffer.
func (b *groupBuilder) finish(buffer []byte) (records []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	records = b.records
	b.forming, b.records = nil, buffer
	return records
}
