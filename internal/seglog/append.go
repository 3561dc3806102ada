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

// A gatherer collects the next group while the one before is being written.
type gatherer struct {
	mu      sync.Mutex
	forming *group
	buffers [][]byte // for reuse: one group forms while another is written
}

// Append stores each batch as one record, and returns once they are synced. After
// an error the log does not have them, unless the disk also refused to take them
// back and the log is next opened with nothing appended since.
func (l *Log) Append(batches ...[]event.Event) error {
	if !slices.ContainsFunc(batches, func(events []event.Event) bool { return len(events) > 0 }) {
		return nil
	}
	g, leads, err := l.gather.join(batches)
	if err != nil {
		return err
	}
	if !leads {
		g.written.Wait()
		return g.err
	}
	l.writer.mu.Lock()
	l.gather.finish()
	g.err = l.write(g.records)
	l.writer.mu.Unlock()
	g.written.Done()
	l.gather.recycle(g.records)
	return g.err
}

// join adds batches to the forming group. Whoever begins a group leads it, and
// must write it.
func (ga *gatherer) join(batches [][]event.Event) (g *group, leads bool, err error) {
	ga.mu.Lock()
	defer ga.mu.Unlock()
	if g, leads = ga.forming, ga.forming == nil; leads {
		g = new(group)
		g.written.Add(1)
		if last := len(ga.buffers) - 1; last >= 0 {
			g.records = ga.buffers[last]
			ga.buffers = slices.Delete(ga.buffers, last, last+1)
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
	ga.forming = g
	return g, leads, nil
}

// finish admits no more to the forming group.
func (ga *gatherer) finish() {
	ga.mu.Lock()
	defer ga.mu.Unlock()
	ga.forming = nil
}

func (ga *gatherer) recycle(buffer []byte) {
	ga.mu.Lock()
	defer ga.mu.Unlock()
	if cap(buffer) <= maxPooledBuffer && len(ga.buffers) < 2 {
		ga.buffers = append(ga.buffers, buffer[:0])
	}
}
