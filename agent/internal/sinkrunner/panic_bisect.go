package sinkrunner

import (
	"context"
	"time"

	"example.com/millrace/agent/component"
)

// A panicSearch finds the event on which a sink panics, by halving.
type panicSearch struct {
	// remaining is the number of events at the head of the queue that may have caused the
	// panic.
	remaining int
	// justFound is whether an event was dead-lettered, and no event has been written
	// since.
	justFound bool
	// retriedAt is when open batches were last written again with no search.
	retriedAt time.Time
}

func (s *panicSearch) written(events int) {
	s.remaining, s.justFound = max(0, s.remaining-events), false
}

// afterPanic closes the sink and narrows the search. Only an event that was in two
// batches that panicked, and alone in the second, is dead-lettered.
func (d *delivery) afterPanic(ctx context.Context, err error) error {
	search := &d.search
	open := d.abandonDeferred(ctx)
	// A search finishes each batch alone, which is too costly for a panic that may not recur.
	if open > 0 && time.Since(search.retriedAt) > 2*maxOpenAge {
		search.retriedAt = time.Now()
		d.queue.Rollback()
		return err
	}
	if search.remaining == 0 || d.tx.size.Events != 1 {
		search.remaining = open + d.tx.size.Events
		d.queue.Rollback()
		return err
	}
	refusal := component.Refusal{Event: d.tx.last[0], Err: err}
	tx := d.detach()
	tx.refusals, search.remaining = []component.Refusal{refusal}, 0
	d.written.add(tx)
	if err := d.commitWritten(ctx); err != nil {
		return err
	}
	// A sink that panics on one event after another is itself at fault. Failing keeps
	// it from emptying its channel into the dead-letter file.
	if search.justFound {
		return err
	}
	search.justFound = true
	return nil
}
