package producer

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"example.com/millrace/internal/seglog"
)

// Flush sends any lingering batch at once. It returns nil when each event
// accepted before the call is stored, or has gone to [Config.OnRejected], and
// its callback has returned. If ctx ends first, the error wraps ctx's and the
// last failure to deliver, and the events stay in the buffer. With a spool, it
// also waits for the events of earlier runs.
//
// It does not wait for an oversized event (see OnRejected). Without a spool, its error
// wraps [rpcclient.ErrNeverFits] from then on, since that event is still only in memory.
func (p *Producer) Flush(ctx context.Context) error {
	end, err := p.queue.flush(ctx)
	if err != nil {
		return err
	}
	return p.waitForDelivery(ctx, end)
}

// Sync returns nil when each event accepted before the call would survive a
// crash. With a spool it waits only for the disk, so it suits a series of TrySend
// calls. Without one it is Flush.
func (p *Producer) Sync(ctx context.Context) error {
	end, err := p.queue.sync(ctx)
	if err != nil {
		return err
	}
	return p.waitForDelivery(ctx, end)
}

// waitForDelivery waits until the events numbered below end are finished.
func (p *Producer) waitForDelivery(ctx context.Context, end uint64) error {
	if p.openErr != nil {
		return p.openErr
	}
	f := p.progress.watch(end)
	select {
	case <-f.done:
	case <-ctx.Done():
	case <-p.delivering.Done():
	}
	finished := p.progress.unwatch(f)
	switch {
	case finished:
		return p.queue.undeliverable()
	case ctx.Err() != nil:
		return fmt.Errorf("producer: flushing: %w", p.withFailure(ctx.Err()))
	default:
		return p.withFailure(context.Cause(p.delivering))
	}
}

// progress records which events are finished: they have left the queue, and their
// callbacks have returned. It is safe for concurrent use.
type progress struct {
	mu       sync.Mutex
	finished seglog.Tally
	flushes  []flush
}

// A flush waits for the events numbered below end.
type flush struct {
	end  uint64
	done chan struct{}
}

// finish records the n events numbered from first on, and wakes the flushes that
// are complete.
func (p *progress) finish(first uint64, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished.Commit(first, n)
	p.flushes = slices.DeleteFunc(p.flushes, p.wakeIfComplete)
}

func (p *progress) wakeIfComplete(f flush) bool {
	if f.end > p.finished.Floor() {
		return false
	}
	close(f.done)
	return true
}

func (p *progress) watch(end uint64) flush {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := flush{end: end, done: make(chan struct{})}
	if !p.wakeIfComplete(f) {
		p.flushes = append(p.flushes, f)
	}
	return f
}

// unwatch forgets f, and reports whether it is complete.
func (p *progress) unwatch(f flush) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.end <= p.finished.Floor() {
		return true
	}
	p.flushes = slices.DeleteFunc(p.flushes, func(other flush) bool { return other == f })
	return false
}
