package sinkrunner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/event"
)

// A transaction takes no more batches once it reaches either of these.
const (
	transactionBytes = 8 << 20
	transactionTime  = 50 * time.Millisecond
)

var (
	// errNothingTaken is distinct from component.ErrIdle, which a sink could return too.
	errNothingTaken = errors.New("nothing taken")
	errCannotDefer  = errors.New("the sink deferred a batch but has no Sync method")
)

// A transaction is what a sink has been given since the last commit, rollback or detach.
type transaction struct {
	batches []*component.Batch
	size    component.Size // its bytes are counted only for a Syncer
	last    []event.Event  // of the latest batch
}

func (t *transaction) reset() {
	clear(t.batches)
	*t = transaction{batches: t.batches[:0]}
}

// outcomeOf combines the outcomes of batches.
func outcomeOf(batches []*component.Batch) (sum component.Outcome) {
	sum.Finished = true
	for _, batch := range batches {
		outcome := batch.Outcome()
		sum.Finished = sum.Finished && outcome.Finished
		sum.Refusals, sum.Err = append(sum.Refusals, outcome.Refusals...), cmp.Or(sum.Err, outcome.Err)
	}
	return sum
}

// transact takes events, writes them, and commits, detaches or rolls back.
func (d *delivery) transact(ctx context.Context) error {
	defer d.tx.reset()
	deferred, err := d.writeWaiting(ctx)
	if err != nil && d.tx.size.Events == 0 && !lifecycle.IsPanic(err) {
		return err
	}
	if err == nil && !deferred {
		err = d.sync(ctx)
	}
	d.sink.MarkTried()
	if deferred {
		d.deferred.add(d.detach())
		return d.checkDeferred(ctx, false)
	}
	outcome := outcomeOf(d.tx.batches)
	if err := cmp.Or(err, outcome.Err); err != nil {
		return d.writeFailed(ctx, err)
	}
	d.search.written(d.tx.size.Events)
	return d.commit(ctx, outcome)
}

// writeWaiting writes one batch or, for a Syncer, all that are waiting. It reports
// whether the transaction is a single batch that the sink will finish later.
func (d *delivery) writeWaiting(ctx context.Context) (deferred bool, err error) {
	s := d.sink
	var began time.Time
	if s.syncer != nil {
		began = time.Now()
	}
	for d.tx.size.Bytes < transactionBytes {
		events, err := d.take(ctx, transactionBytes-d.tx.size.Bytes)
		if err != nil && (d.tx.size.Events == 0 || lifecycle.IsPanic(err)) {
			return false, err
		}
		// After a failed take, what is written is still synced: the sink would not know that
		// it should undo it.
		if len(events) == 0 {
			break
		}
		batch, err := d.write(ctx, events)
		if err != nil {
			return false, err
		}
		if batch.Outcome().Deferred {
			if s.syncer == nil {
				return false, errCannotDefer
			}
			// A panic search and a replay need each result at once.
			if len(d.tx.batches) == 1 && d.search.remaining == 0 && d.replayed == nil {
				return true, nil
			}
		}
		// A later failure must not roll back a batch that the destination already has.
		if s.syncer == nil || batch.Outcome().Finished || d.search.remaining > 0 || ctx.Err() != nil || time.Since(began) >= transactionTime {
			break
		}
		if len(d.tx.batches) == d.maxBatches {
			d.maxBatches *= 2
			break
		}
	}
	if d.tx.size.Events == 0 {
		s.counts.empty.Add(1)
		return false, errNothingTaken
	}
	return false, nil
}

func (d *delivery) take(ctx context.Context, maxBytes int) ([]event.Event, error) {
	s := d.sink
	var want int
	if err := d.call(ctx, func(context.Context) error { want = max(1, s.writer.BatchSize()); return nil }); err != nil {
		return nil, err
	}
	if d.search.remaining > 0 {
		want = min(want, (d.search.remaining+1)/2)
	}
	events, err := d.queue.Take(want, maxBytes)
	switch {
	case err != nil:
		s.counts.readFailures.Add(1)
	case len(events) == want:
		s.counts.complete.Add(1)
	case len(events) > 0:
		s.counts.underflow.Add(1)
	}
	s.counts.attempts.Add(int64(len(events)))
	return events, err
}

func (d *delivery) write(ctx context.Context, events []event.Event) (*component.Batch, error) {
	d.sink.Tap.Offer(events)
	batch := d.newBatch(events)
	d.tx.batches, d.tx.last = append(d.tx.batches, batch), events
	d.tx.size.Events += len(events)
	if d.sink.syncer != nil {
		d.tx.size.Bytes += component.SizeOf(events).Bytes
	}
	d.sink.MarkTrying()
	err := d.call(ctx, func(ctx context.Context) error { return d.sink.writer.Write(ctx, batch) })
	batch.Events = nil // an open batch must not keep them in memory
	return batch, err
}

func (d *delivery) sync(ctx context.Context) error {
	if d.sink.syncer == nil {
		return nil
	}
	return d.call(ctx, d.sink.syncer.Sync)
}

// call runs the sink's code. A panic on one of the sink's goroutines counts as the call's
// own. During a [panicSearch], the repeated panics are not logged.
func (d *delivery) call(ctx context.Context, code func(context.Context) error) (err error) {
	s := d.sink
	s.watchForCrash(ctx)
	if s.crash.Load() == nil {
		err = lifecycle.Guard(func() error { return code(s.calls) })
	}
	if d.search.remaining == 0 {
		s.ReportPanic(err)
	}
	if crash := s.crash.Load(); crash != nil {
		return crash
	}
	return err
}

// writeFailed rolls back the transaction, and any deferred ones with it.
func (d *delivery) writeFailed(ctx context.Context, err error) error {
	d.maxBatches = 1
	d.sink.counts.writeFailures.Add(1)
	if lifecycle.IsPanic(err) {
		return d.afterPanic(ctx, err)
	}
	if errors.Is(err, component.ErrIdle) {
		// If this were returned as ErrIdle, the group would sleep while events are waiting.
		err = errors.New("the sink failed with: " + err.Error())
	}
	isDeferred := func(batch *component.Batch) bool { return batch.Outcome().Deferred }
	if d.deferred.len() > 0 || slices.ContainsFunc(d.tx.batches, isDeferred) {
		d.abandonDeferred(ctx)
		d.sink.stayClosed(err)
	}
	d.queue.Rollback()
	return err
}

// commit ends a transaction that the sink has written. If there are deferred ones, the
// Sync that ended this one has finished them too.
func (d *delivery) commit(ctx context.Context, outcome component.Outcome) error {
	if len(outcome.Refusals) > 0 || d.deferred.len() > 0 || d.refused.len() > 0 {
		d.deferred.add(d.detach())
		return d.commitFinished(ctx, d.deferred.all(), true)
	}
	if err := d.commitTaken(d.queue, d.tx.size.Events); err != nil {
		return err
	}
	d.refused.useConfirmed(d.tx.size.Events)
	d.refused.reset()
	return nil
}

// commitTaken removes a transaction's events from the queue, or else rolls them back.
// accepted is how many of them the destination has.
func (d *delivery) commitTaken(tx component.Transaction, accepted int) error {
	if err := tx.Commit(); err != nil {
		d.sink.counts.readFailures.Add(1)
		tx.Rollback()
		return err
	}
	d.sink.delivered(accepted)
	return nil
}
