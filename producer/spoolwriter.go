package producer

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// A spoolWriter is the state of the goroutine that writes to the log. It starts a
// write as soon as it is free, with the events that arrived during the last one.
type spoolWriter struct {
	wake       pace.Signal
	stopped    chan struct{}
	groupBytes int
	decoder    weakDecoder

	memory  *limiter // bounds the events that are not written yet
	encoder encoder
	groups  []*group // oldest first
	spare   []record // for the next group
	err     error    // of the last write
}

// A group is the events that share one record of the log, and one sync.
type group struct {
	records []record
	cost    int
	started time.Time
	sealed  bool // whether new events must start another group
	result  *writeResult
}

// A writeResult is the result of a group's next write.
type writeResult struct {
	done chan struct{}
	err  error
}

func newWriteResult() *writeResult { return &writeResult{done: make(chan struct{})} }

func (r *writeResult) set(err error) {
	r.err = err
	close(r.done)
}

// put accepts e at once or, with opts.wait, when it is on disk.
func (s *spoolQueue) put(ctx context.Context, e event.Event, size eventSize, opts sendOptions) error {
	result, err := s.addToGroup(ctx, e, size, opts)
	if err != nil || !opts.wait {
		return err
	}
	select {
	case <-result.done:
		return result.err
	case <-ctx.Done():
	}
	// Wait a little longer, since only the result says whether e is accepted.
	select {
	case <-result.done:
		return result.err
	case <-time.After(gracePeriod):
		return fmt.Errorf("%w: the disk is not responding, and the event may still be written: %w", ErrSpool, ctx.Err())
	}
}

func (s *spoolQueue) addToGroup(ctx context.Context, e event.Event, size eventSize, opts sendOptions) (*writeResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.writer
	if !opts.wait && w.memory.refusal == nil && w.err != nil && len(w.groups) > 0 {
		return nil, fmt.Errorf("%w: %w", ErrFull, w.err)
	}
	if err := s.diskSpace.reserve(ctx, size.cost, opts.wait); err != nil {
		return nil, err
	}
	if err := w.memory.reserve(ctx, size.cost, opts.wait); err != nil {
		s.diskSpace.free(1, size.cost)
		return nil, err
	}

	g := w.lastGroup()
	if g == nil || g.sealed || g.cost+size.cost > w.groupBytes {
		g = &group{records: w.spare, started: time.Now(), result: newWriteResult()}
		w.groups, w.spare = append(w.groups, g), nil
		w.wake.Send()
	}
	g.records = append(g.records, record{data: w.encoder.encode(e, size), cost: size.cost, done: opts.done, senderWaits: opts.wait, tracker: opts.tracker})
	g.cost += size.cost
	s.counts.BufferedBytes += size.cost
	if !opts.wait {
		s.counts.Accepted++
	}
	return g.result, nil
}

func (w *spoolWriter) lastGroup() *group {
	if len(w.groups) == 0 {
		return nil
	}
	return w.groups[len(w.groups)-1]
}

// sync waits until the accepted events are on disk.
func (s *spoolQueue) sync(ctx context.Context) error {
	s.mu.Lock()
	var result *writeResult
	if g := s.writer.lastGroup(); g != nil {
		result = g.result
	}
	unsent := s.counts.Unsent
	s.mu.Unlock()
	switch {
	case unsent > 0:
		return ErrClosed
	case result == nil:
		return nil
	}
	s.writer.wake.Send() // ends its backoff
	select {
	case <-result.done:
		return result.err
	case <-s.writer.stopped:
		return s.writer.err // it no longer changes
	case <-ctx.Done():
		return fmt.Errorf("producer: syncing the spool: %w", ctx.Err())
	}
}

// write runs until the spool refuses events, and then until all are written or a
// write fails.
func (s *spoolQueue) write() {
	w, retry := &s.writer, newBackoff()
	defer s.reader.wake.Send()
	defer close(w.stopped)
	for {
		g, closing := s.nextGroup()
		var retryTime <-chan time.Time
		if g == nil {
			retry.Reset()
		} else {
			if err := s.writeGroup(g); err == nil {
				continue
			}
			retryTime = time.After(retry.NextBackOff())
		}
		if closing {
			return
		}
		select {
		case <-w.wake:
		case <-retryTime:
		}
	}
}

func (s *spoolQueue) nextGroup() (g *group, closing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.writer.groups) > 0 {
		g = s.writer.groups[0]
		g.sealed = true
	}
	return g, s.writer.memory.refusal != nil
}

func (s *spoolQueue) writeGroup(g *group) error {
	w := &s.writer
	d := w.decoder.get()
	err := s.disk.Append(d.decode(g.records))
	d.reset()

	s.mu.Lock()
	wasFailing, woken := w.err != nil, 0
	if err == nil {
		w.err = nil
		woken = s.finishGroup(g)
	} else {
		w.err = fmt.Errorf("%w: %w", ErrSpool, err)
		s.failWaitingSenders(w.err)
	}
	s.mu.Unlock()

	switch {
	case err != nil && !wasFailing:
		s.log.Error("the producer cannot write to its spool", "error", err)
	case err == nil && wasFailing:
		s.log.Info("the producer is writing to its spool again")
	}
	if woken > 1 {
		runtime.Gosched() // lets those senders put again, to share the next sync
	}
	return err
}

// finishGroup passes a written group to the reader, and returns how many senders
// were waiting for it. s.mu is held.
func (s *spoolQueue) finishGroup(g *group) (woken int) {
	w := &s.writer
	for _, r := range g.records {
		if r.senderWaits {
			woken++
		}
		if r.done != nil {
			s.reader.callbacks = append(s.reader.callbacks, numberedCallback{s.end, r.done})
		}
		s.end++
	}
	s.counts.Accepted += uint64(woken)
	s.releaseMemory(g.records...)
	s.diskSpace.idleBytes = s.segmentSize + g.cost // the log keeps the segment that it is writing
	s.updateDiskSpace(g.cost)

	clear(g.records)
	w.groups, w.spare = slices.Delete(w.groups, 0, 1), g.records[:0]
	s.reader.wake.Send()
	g.result.set(nil)
	return woken
}

// failWaitingSenders gives err to every sender that waits, and drops their events.
// The other events are already accepted, so they stay for a retry. s.mu is held.
func (s *spoolQueue) failWaitingSenders(err error) {
	w := &s.writer
	w.groups = slices.DeleteFunc(w.groups, func(g *group) bool {
		g.records = slices.DeleteFunc(g.records, func(r record) bool {
			if r.senderWaits {
				g.cost -= r.cost
				s.releaseMemory(r)
				s.diskSpace.free(1, r.cost)
			}
			return r.senderWaits
		})
		g.result.set(err)
		// The next sender starts a new group, which ends the writer's backoff.
		g.result, g.sealed = newWriteResult(), true
		return len(g.records) == 0
	})
}

// releaseMemory frees records that no longer wait to be written. s.mu is held.
func (s *spoolQueue) releaseMemory(records ...record) {
	cost := s.writer.encoder.release(records)
	s.counts.BufferedBytes -= cost
	s.writer.memory.free(len(records), cost)
}
