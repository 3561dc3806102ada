package producer

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"example.com/millrace/event"
)

// A spoolWriter is the state of the goroutine that writes to the log. It begins
// a write as soon as it is free, with whatever has gathered during the last.
type spoolWriter struct {
	nudged     signal
	ended      chan struct{}
	groupBytes int
	decoder    weakDecoder

	arena  arena    // apart from the queue's, whose pages live much longer
	groups []*group // oldest first
	spare  []record // for the next group
	err    error    // of the last write
}

func newSpoolWriter(maxBytes, groupBytes int) spoolWriter {
	return spoolWriter{
		nudged: newSignal(), ended: make(chan struct{}), groupBytes: groupBytes, arena: newArena(maxBytes),
	}
}

// A group is the events that share one record of the log, and one sync.
type group struct {
	records []record
	cost    int
	sealed  bool // whether a write has been tried or begun
	outcome *outcome
}

// An outcome is the result of a group's next write.
type outcome struct {
	known chan struct{}
	err   error
}

func newOutcome() *outcome { return &outcome{known: make(chan struct{})} }

func (o *outcome) announce(err error) {
	o.err = err
	close(o.known)
}

// await gives the disk a while longer than ctx does, since only the outcome can
// tell a sender whether its event is accepted.
func (o *outcome) await(ctx context.Context) error {
	select {
	case <-o.known:
		return o.err
	case <-ctx.Done():
	}
	select {
	case <-o.known:
		return o.err
	case <-time.After(grace):
		return fmt.Errorf("%w: the disk does not answer, and may yet take the event: %w", ErrSpool, ctx.Err())
	}
}

// stage hands an event to the writer. A sender that waits must then await the
// outcome, and the event of one that does not is accepted now. s.mu is held.
func (s *spool) stage(ctx context.Context, e event.Event, size shape, done func(error), wait bool) (*outcome, error) {
	w := &s.writer
	if !wait && s.refusal == nil && w.err != nil && len(w.groups) > 0 {
		return nil, fmt.Errorf("%w: %w", ErrFull, w.err)
	}
	if err := s.reserve(ctx, &s.space, size.cost, wait); err != nil {
		return nil, err
	}
	if err := s.reserve(ctx, &s.room, size.cost, wait); err != nil {
		s.space.free(1, size.cost)
		return nil, err
	}

	g := w.last()
	if g == nil || g.sealed || g.cost+size.cost > w.groupBytes {
		g = &group{records: w.spare, outcome: newOutcome()}
		w.groups, w.spare = append(w.groups, g), nil
		w.nudged.send()
	}
	g.records = append(g.records, record{data: s.store(&w.arena, e, size), cost: size.cost, done: done, awaited: wait})
	g.cost += size.cost
	s.stats.BufferedBytes += size.cost
	if !wait {
		s.stats.accept(1)
		return nil, nil
	}
	return g.outcome, nil
}

func (w *spoolWriter) last() *group {
	if len(w.groups) == 0 {
		return nil
	}
	return w.groups[len(w.groups)-1]
}

// sync waits until all that is staged has been written. It releases s.mu meanwhile.
func (s *spool) sync(ctx context.Context) error {
	g := s.writer.last()
	switch {
	case s.stats.Unsent > 0:
		return ErrClosed
	case g == nil:
		return nil
	}
	o := g.outcome
	s.writer.nudged.send() // ends a pause
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-o.known:
		return o.err
	case <-s.writer.ended:
		return s.writer.err // never written again
	case <-ctx.Done():
		return fmt.Errorf("producer: syncing the spool: %w", ctx.Err())
	}
}

// write runs until events are refused, and the last has had its try.
func (s *spool) write() {
	w, pauses := &s.writer, newPauses()
	defer s.feeder.nudged.send()
	defer close(w.ended)
	for {
		g, closing := s.nextGroup()
		var retry <-chan time.Time
		if g != nil {
			released, err := s.writeGroup(g)
			if err == nil {
				if released > 1 {
					runtime.Gosched() // they will be back at once, and can share the next sync
				}
				continue
			}
			retry = time.After(pauses.NextBackOff())
		} else {
			pauses.Reset()
		}
		if closing {
			return
		}
		select {
		case <-w.nudged:
		case <-s.refusing:
		case <-retry:
		}
	}
}

func (s *spool) nextGroup() (g *group, closing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.writer.groups) > 0 {
		g = s.writer.groups[0]
		g.sealed = true
	}
	return g, s.refusal != nil
}

// writeGroup returns how many senders were waiting for g.
func (s *spool) writeGroup(g *group) (released int, err error) {
	w := &s.writer
	d := w.decoder.get()
	err = s.disk.Append(d.decode(g.records))
	d.reset()

	s.mu.Lock()
	wasFailing := w.err != nil
	if err == nil {
		w.err, released = nil, s.countIn(g)
	} else {
		w.err = fmt.Errorf("%w: %w", ErrSpool, err)
		s.refuseAwaited(w.err)
	}
	s.mu.Unlock()

	switch {
	case err != nil && !wasFailing:
		s.log.Error("the producer cannot write to its spool", "error", err)
	case err == nil && wasFailing:
		s.log.Info("the producer is writing to its spool again")
	}
	return released, err
}

// countIn passes a written group on to the feeder. s.mu is held.
func (s *spool) countIn(g *group) (awaited int) {
	w := &s.writer
	for _, r := range g.records {
		if r.awaited {
			awaited++
		}
		if r.done != nil {
			s.feeder.promises = append(s.feeder.promises, promise{s.end, r.done})
		}
		s.end++
		w.arena.release(r.data)
	}
	s.stats.accept(awaited)
	s.stats.BufferedBytes -= g.cost
	s.room.free(len(g.records), g.cost)
	s.space.idleBytes = s.segmentSize + g.cost // the log keeps the segment that it is writing
	s.measure(0, g.cost)

	clear(g.records)
	w.groups, w.spare = slices.Delete(w.groups, 0, 1), g.records[:0]
	s.feeder.nudged.send()
	g.outcome.announce(nil)
	return awaited
}

// refuseAwaited gives err to every sender that waits, and drops their events. The
// others have been accepted, so they stay for another try. s.mu is held.
func (s *spool) refuseAwaited(err error) {
	w := &s.writer
	w.groups = slices.DeleteFunc(w.groups, func(g *group) bool {
		g.records = slices.DeleteFunc(g.records, func(r record) bool {
			if r.awaited {
				w.arena.release(r.data)
				g.cost -= r.cost
				s.stats.BufferedBytes -= r.cost
				s.stats.Refused++
				s.room.free(1, r.cost)
				s.space.free(1, r.cost)
			}
			return r.awaited
		})
		g.outcome.announce(err)
		g.outcome, g.sealed = newOutcome(), true // so the next sender ends the pause
		return len(g.records) == 0
	})
}
