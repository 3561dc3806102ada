package spool

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// progress has the read position and the safe position of each file that is begun
// and not finished, by its path from the spool directory. It is safe for
// concurrent use, and outlives a Spool, as acknowledgements can.
type progress struct {
	unsaved    atomic.Bool // a safe position has changed since the last save
	changed    pace.Signal // wakes the saver when unsaved is set
	finishable pace.Signal // means that nextSafeFile has a result

	mu        sync.Mutex
	cursors   map[string]*cursor
	safeFiles []*cursor // each was read to its end and safe when it was added
}

// A cursor tracks one pass over a file. Its acknowledgements are ignored once it has
// been removed from progress.cursors.
type cursor struct {
	name       string
	read, safe checkpoint      // zero before the first batch
	inFlight   []*pendingBatch // from the safe position on
	ended      *entry          // the file, if read is its end
}

type pendingBatch struct {
	after checkpoint
	safe  bool
}

func newProgress() *progress {
	return &progress{changed: pace.NewSignal(), finishable: pace.NewSignal(), cursors: map[string]*cursor{}}
}

// readCheckpoint returns where to resume in a file.
func (p *progress) readCheckpoint(name string) checkpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.cursors[name]; c != nil {
		return c.read
	}
	return checkpoint{}
}

// open returns the cursor with which to read more of a file, and its checkpoint.
func (p *progress) open(name string) (*cursor, checkpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.cursors[name]
	if c == nil {
		c = &cursor{name: name}
		p.cursors[name] = c
	}
	c.ended = nil
	return c, c.read
}

// advance puts a batch that ends at after. It fails with [component.ErrDiscarded] if
// the file must be read again from its safe position.
func (p *progress) advance(c *cursor, events []event.Event, after checkpoint, put PutFunc) error {
	batch := &pendingBatch{after: after}
	if !p.ifCurrent(c, func() { c.inFlight = append(c.inFlight, batch) }) {
		return component.ErrDiscarded
	}
	stored := false
	defer p.ifCurrent(c, func() { // deferred, since a put that panics is never acknowledged
		if stored {
			c.read = after
		} else {
			c.inFlight = slices.DeleteFunc(c.inFlight, func(b *pendingBatch) bool { return b == batch })
		}
	})
	err := put(events, func(err error) { p.ifCurrent(c, func() { p.acknowledge(c, batch, err) }) })
	stored = err == nil
	return err
}

// ifCurrent calls update with the lock held, unless c has been dropped.
func (p *progress) ifCurrent(c *cursor, update func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cursors[c.name] != c {
		return false
	}
	update()
	return true
}

func (p *progress) acknowledge(c *cursor, batch *pendingBatch, err error) {
	if err != nil {
		p.cursors[c.name] = &cursor{name: c.name, read: c.safe, safe: c.safe}
		return
	}
	batch.safe = true
	for len(c.inFlight) > 0 && c.inFlight[0].safe {
		c.safe, c.inFlight = c.inFlight[0].after, c.inFlight[1:]
		p.markUnsaved()
	}
	if c.isSafeToItsEnd() {
		p.safeFiles = append(p.safeFiles, c)
		p.finishable.Send()
	}
}

func (c *cursor) isSafeToItsEnd() bool { return c.ended != nil && len(c.inFlight) == 0 }

// end notes that all of e has been read. The caller then checks nextSafeFile.
func (p *progress) end(c *cursor, e *entry) {
	p.ifCurrent(c, func() {
		c.ended = e
		if c.isSafeToItsEnd() {
			p.safeFiles = append(p.safeFiles, c)
		}
	})
}

// isPending reports whether nextSafeFile can be expected to return e.
func (p *progress) isPending(e *entry) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.cursors[e.name]
	return c != nil && c.ended == e
}

// nextSafeFile returns a file whose events are all safe, or nil.
func (p *progress) nextSafeFile() (*entry, checkpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.safeFiles) > 0 {
		c := p.safeFiles[0]
		p.safeFiles = p.safeFiles[1:]
		if e := c.ended; p.cursors[c.name] == c && c.isSafeToItsEnd() {
			c.ended = nil
			return e, c.read
		}
	}
	return nil, checkpoint{}
}

// restore sets both positions of a file, unless it has them.
func (p *progress) restore(name string, at checkpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cursors[name] == nil {
		p.cursors[name] = &cursor{name: name, read: at, safe: at}
		p.markUnsaved()
	}
}

func (p *progress) forget(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.cursors[name]; c != nil && c.safe.isBegun() {
		p.markUnsaved()
	}
	delete(p.cursors, name)
}

func (p *progress) names() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.cursors))
}

func (p *progress) safePositions() map[string]checkpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	checkpoints := map[string]checkpoint{}
	for name, c := range p.cursors {
		if c.safe.isBegun() {
			checkpoints[name] = c.safe
		}
	}
	return checkpoints
}

func (p *progress) markUnsaved() {
	p.unsaved.Store(true)
	p.changed.Send()
}
