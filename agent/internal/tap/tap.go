// Package tap samples the events that pass a component, for "millrace tap". The flow
// never waits for a reader: what a tap has no space for is counted and skipped.
package tap

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// A tap takes at most this much in a second, and holds no more for its reader. One event
// may exceed the bytes, so that events of any size can be seen.
const (
	MaxEvents = 1000
	maxBytes  = 4 << 20
)

const readsPerSecond = 10

// A Point is a place in a flow where taps can be opened. It is safe for concurrent use.
type Point struct {
	taps sync.Map     // of the open *Tap
	open atomic.Int64 // their number, so that a flow with none does not read the map
}

// Offer shows events to the point's taps, which copy those that they take.
func (p *Point) Offer(events []event.Event) {
	if p.open.Load() == 0 {
		return
	}
	for t := range p.taps.Range {
		t.(*Tap).offer(events)
	}
}

// Open begins to sample. The caller must close the tap, once.
func (p *Point) Open() *Tap {
	t := &Tap{point: p, events: MaxEvents, bytes: maxBytes}
	p.taps.Store(t, nil)
	p.open.Add(1)
	return t
}

// A Sample is what a tap has taken since it was last read.
type Sample struct {
	Events []event.Event
	// Skipped counts the events that passed after those, and were not taken.
	Skipped int64
}

// A Tap is one reader's view of a [Point].
type Tap struct {
	point *Point
	// full spares a busy flow the mutex, for all but a few of its batches.
	full    atomic.Bool
	skipped atomic.Int64

	mu            sync.Mutex // guards these, and is never held during I/O
	taken         []event.Event
	events, bytes int // how much more it may take
}

func (t *Tap) offer(events []event.Event) {
	if !t.full.Load() {
		events = t.take(events)
	}
	t.skipped.Add(int64(len(events)))
}

// take returns the events that it has no space for.
func (t *Tap) take(events []event.Event) []event.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	for ; len(events) > 0 && t.hasSpace(); events = events[1:] {
		t.taken = append(t.taken, events[0].Clone())
		t.events--
		t.bytes -= events[0].Size()
	}
	t.full.Store(!t.hasSpace())
	return events
}

func (t *Tap) hasSpace() bool { return t.events > 0 && t.bytes > 0 }

// Read waits a tenth of a second, or until ctx ends, and returns the sample, which may be
// empty. Only Read frees space, so a tap that is not read costs a bounded amount of memory.
func (t *Tap) Read(ctx context.Context) Sample {
	pace.Sleep(ctx, time.Second/readsPerSecond)
	t.mu.Lock()
	defer t.mu.Unlock()
	sample := Sample{Events: t.taken, Skipped: t.skipped.Swap(0)}
	t.taken = nil
	t.events = min(MaxEvents, t.events+MaxEvents/readsPerSecond)
	t.bytes = min(maxBytes, t.bytes+maxBytes/readsPerSecond)
	t.full.Store(!t.hasSpace())
	return sample
}

// Close ends the sampling.
func (t *Tap) Close() {
	t.point.taps.Delete(t)
	t.point.open.Add(-1)
}
