package producer

import (
	"context"
	"fmt"
	"sync"

	"example.com/millrace/internal/pace"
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
	if p.openErr != nil {
		return p.openErr
	}
	end, err := p.queue.flush(ctx)
	if err != nil {
		return err
	}
	finished := p.progress.wait(ctx, p.delivering.Done(), end)
	switch {
	case finished:
		return p.queue.undeliverable()
	case ctx.Err() != nil:
		return fmt.Errorf("producer: flushing: %w", p.withFailure(ctx.Err()))
	default:
		return p.withFailure(context.Cause(p.delivering))
	}
}

// Sync returns nil when each event accepted before the call would survive a
// crash. With a spool it waits only for the disk, so it suits a series of TrySend
// calls. Without one it is Flush.
func (p *Producer) Sync(ctx context.Context) error {
	if spool, ok := p.queue.(*spoolQueue); ok {
		return spool.sync(ctx)
	}
	return p.Flush(ctx)
}

// progress records which events are finished: they have left the queue, and their
// callbacks have returned. It is safe for concurrent use.
type progress struct {
	mu       sync.Mutex
	finished seglog.Tally
	waiters  map[pace.Signal]uint64 // each waits for the events below a number
}

// finish records the n events numbered from first on, and wakes the waiters that
// need no more.
func (p *progress) finish(first uint64, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished.Commit(first, n)
	for wake, end := range p.waiters {
		if end <= p.finished.Floor() {
			wake.Send()
		}
	}
}

// wait reports whether the events numbered below end are finished. It waits for that
// until ctx ends or stop is closed.
func (p *progress) wait(ctx context.Context, stop <-chan struct{}, end uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if end > p.finished.Floor() {
		wake := pace.NewSignal()
		p.waiters[wake] = end
		p.mu.Unlock()
		select {
		case <-wake:
		case <-ctx.Done():
		case <-stop:
		}
		p.mu.Lock()
		delete(p.waiters, wake)
	}
	return end <= p.finished.Floor()
}
