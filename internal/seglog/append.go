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

// Append stores events as one record, and returns once that is synced. After an
// error the log does not have them, unless the disk also refused to take them
// back and the log is next opened with nothing appended since.
func (l *Log) Append(events []event.Event) error {
	if len(events) == 0 {
		return nil
	}
	g, leads, err := l.gather.join(events)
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

// join adds events to the forming group. Whoever begins a group leads it, and
// must write it.
func (ga *gatherer) join(events []event.Event) (g *group, leads bool, err error) {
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
	if g.records, err = appendRecord(g.records, events); err == nil {
		ga.forming = g
	}
	return g, leads, err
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
