package seglog

import (
	"slices"
	"sync"

	"example.com/millrace/event"
)

// maxPooledBuffer keeps one huge batch from holding on to its memory.
const maxPooledBuffer = 4 << 20

// A group is the appends that share one write and one sync.
type group struct {
	records []byte
	written sync.WaitGroup
	err     error
}

// A groupBuilder collects the next group while the previous one is being written.
type groupBuilder struct {
	mu      sync.Mutex
	forming *group
	buffers [][]byte // for reuse: one group forms while another is written
}

// Append stores each batch as one record, and returns once they are synced. After
// an error the log does not have them, unless truncating them failed too and the
// log is reopened before any other append.
func (l *Log) Append(batches ...[]event.Event) error {
	if !slices.ContainsFunc(batches, func(events []event.Event) bool { return len(events) > 0 }) {
		return nil
	}
	g, leads, err := l.groups.join(batches)
	if err != nil {
		return err
	}
	if !leads {
		g.written.Wait()
		return g.err
	}
	l.writer.mu.Lock()
	l.groups.finish()
	g.err = l.write(g.records)
	l.writer.mu.Unlock()
	g.written.Done()
	l.groups.recycle(g.records)
	return g.err
}

// join adds batches to the forming group. The caller that starts a group is its
// leader, and must write it.
func (b *groupBuilder) join(batches [][]event.Event) (g *group, leads bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	g, leads = b.forming, b.forming == nil
	if leads {
		g = new(group)
		g.written.Add(1)
		if last := len(b.buffers) - 1; last >= 0 {
			g.records = b.buffers[last]
			b.buffers = slices.Delete(b.buffers, last, last+1)
		}
	}
	before := len(g.records)
	for _, events := range batches {
		if len(events) == 0 {
			continue
		}
		if g.records, err = appendRecord(g.records, events); err != nil {
			g.records = g.records[:before]
			return nil, false, err
		}
	}
	b.forming = g
	return g, leads, nil
}

// finish makes later appends start a new group.
func (b *groupBuilder) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forming = nil
}

func (b *groupBuilder) recycle(buffer []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cap(buffer) <= maxPooledBuffer && len(b.buffers) < 2 {
		b.buffers = append(b.buffers, buffer[:0])
	}
}
