package producer

import (
	"context"
	"fmt"

	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/seglog"
)

// A spoolReader is the state of the goroutine that reads the log. It stays one
// record ahead of the workers, so a backlog takes no memory.
type spoolReader struct {
	wake    pace.Signal
	damaged int // events that the current read skipped; only this goroutine uses it

	next      uint64             // the number of the next event to load
	callbacks []numberedCallback // of the events that are not loaded yet, in order
	err       error              // of the last read
}

type numberedCallback struct {
	number uint64
	done   func(error)
}

// read loads events until ctx ends, or until the writer has stopped and all are
// loaded. It calls finish for the numbers that the log skips: events that an earlier
// run delivered, and events that are damaged.
func (s *spoolQueue) read(ctx context.Context, finish func(first uint64, n int, callbacks []func(error), outcome error)) {
	defer s.loaded.refuse(ErrClosed) // lets the workers return
	if found := s.stats().Recovered; found > 0 {
		s.log.Info("the producer is delivering the events in its spool before any new ones", "events", found, "directory", s.dir)
	}
	r, retry := &s.reader, newBackoff()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.waitUntil(ctx, s.readerHasWork) && r.next < s.end {
		end := s.end
		s.mu.Unlock()
		batch, err := s.disk.Read()
		visible := s.disk.End()
		if err != nil && r.err == nil && ctx.Err() == nil {
			s.log.Error("the producer cannot read its spool, and will keep trying", "error", err)
		}
		s.mu.Lock()

		// A record can be read a moment before the writer has registered its callbacks.
		if !s.waitUntil(ctx, func() bool { return s.end >= visible }) {
			return
		}
		s.counts.Damaged += uint64(r.damaged)
		s.diskSpace.free(r.damaged, 0)
		r.damaged, r.err = 0, nil
		if err != nil {
			r.err = fmt.Errorf("%w: %w", ErrSpool, err)
			s.mu.Unlock()
			pace.Sleep(ctx, retry.NextBackOff())
			s.mu.Lock()
			continue
		}
		retry.Reset()

		if len(batch.Events) == 0 {
			batch.First = end
		}
		firstSkipped, lost := r.next, r.takeCallbacksBelow(batch.First)
		s.load(batch)
		if firstSkipped < batch.First {
			s.mu.Unlock()
			finish(firstSkipped, int(batch.First-firstSkipped), lost, errDamaged)
			s.mu.Lock()
		}
	}
}

func (s *spoolQueue) onDamage(damage seglog.Damage) {
	s.reader.damaged += int(damage.Events)
	s.log.Error("the producer is skipping a damaged record of its spool", damage.Details()...)
}

// readerHasWork reports whether the reader should load more events, or stop. s.mu
// is held.
func (s *spoolQueue) readerHasWork() bool {
	if s.reader.next < s.end {
		return !s.loaded.hasBacklog()
	}
	select {
	case <-s.writer.stopped:
		return true
	default:
		return false
	}
}

// waitUntil releases s.mu until ready reports true. It reports false if ctx ends.
func (s *spoolQueue) waitUntil(ctx context.Context, ready func() bool) bool {
	for ctx.Err() == nil && !ready() {
		s.mu.Unlock()
		select {
		case <-s.reader.wake:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return ctx.Err() == nil
}

// load makes events available to the workers. s.mu is held.
func (s *spoolQueue) load(batch seglog.Batch) {
	r := &s.reader
	flushing := r.next < s.flushEnd
	s.loaded.load(batch.First, batch.Events, r.takeCallback)
	r.next = batch.First + uint64(len(batch.Events))
	if flushing || (r.next >= s.end && !s.diskSpace.waiters.Empty()) {
		s.loaded.sendNow()
	}
}

// takeCallback returns the callback of the next event, or nil if it has none.
func (r *spoolReader) takeCallback(number uint64) func(error) {
	if len(r.callbacks) == 0 || r.callbacks[0].number != number {
		return nil
	}
	done := r.callbacks[0].done
	r.callbacks[0] = numberedCallback{}
	r.callbacks = r.callbacks[1:]
	return done
}

func (r *spoolReader) takeCallbacksBelow(end uint64) (callbacks []func(error)) {
	for len(r.callbacks) > 0 && r.callbacks[0].number < end {
		callbacks = append(callbacks, r.takeCallback(r.callbacks[0].number))
	}
	return callbacks
}
