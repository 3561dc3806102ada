package sinkrunner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
)

// The bounds on one sink's open transactions, besides half of its channel.
const (
	maxOpenBytes = 1 << 30
	maxOpenAge   = component.MaxDeferTime
)

// An openTransaction has been detached from its consumer, and is not yet committed or
// rolled back.
type openTransaction struct {
	component.Transaction
	batches  []*component.Batch
	size     component.Size
	began    time.Time
	refusals []component.Refusal // set once it has finished
}

func (t *openTransaction) accepted() int { return t.size.Events - len(t.refusals) }

// detach makes the current transaction an open one.
func (d *delivery) detach() *openTransaction {
	tx := &openTransaction{Transaction: d.queue.Detach(), batches: slices.Clone(d.tx.batches), size: d.tx.size, began: time.Now()}
	d.tx.reset()
	return tx
}

// openTransactions are in the order in which they began.
type openTransactions struct {
	list []*openTransaction
	size component.Size
}

func (o *openTransactions) add(tx *openTransaction) {
	o.list = append(o.list, tx)
	o.size.Events += tx.size.Events
	o.size.Bytes += tx.size.Bytes
}

func (o *openTransactions) removeAll() []*openTransaction {
	list := o.list
	*o = openTransactions{}
	return list
}

func (o *openTransactions) rollback() {
	for _, tx := range o.removeAll() {
		tx.Rollback()
	}
}

// expiry returns when the oldest will be too old, or zero if there are none.
func (o *openTransactions) expiry() time.Time {
	if len(o.list) == 0 {
		return time.Time{}
	}
	return o.list[0].began.Add(maxOpenAge)
}

func (o *openTransactions) hasExpired() bool {
	return len(o.list) > 0 && !time.Now().Before(o.expiry())
}

// checkDeferred commits the transactions that the sink has finished, and makes the sink
// finish the others if they have reached a limit.
func (d *delivery) checkDeferred(ctx context.Context, idle bool) error {
	if crash := d.sink.crash.Load(); crash != nil && d.sink.open {
		err := d.writeFailed(ctx, crash)
		d.sink.stayClosed(err)
		return err
	}
	if len(d.deferred.list) == 0 {
		return nil
	}
	if d.finished.Swap(false) {
		if err := d.commitFinished(ctx, false); err != nil || len(d.deferred.list) == 0 {
			return err
		}
	}
	if d.deferred.size.Bytes >= maxOpenBytes || d.deferred.hasExpired() || d.queue.IsHalfFilledBy(d.deferred.size) ||
		idle && (d.draining || d.queue.IsStalled()) {
		return d.finishDeferred(ctx)
	}
	return nil
}

func (d *delivery) finishDeferred(ctx context.Context) error {
	d.sink.MarkTrying()
	err := d.sync(ctx)
	d.sink.MarkTried()
	if err != nil {
		return d.writeFailed(ctx, err)
	}
	return d.commitFinished(ctx, true)
}

// commitFinished commits the transactions that have finished, which is all of them if
// the sink has just been synced. If one has failed, it rolls back all that are still
// open.
func (d *delivery) commitFinished(ctx context.Context, synced bool) error {
	failure := d.collectFinished(synced)
	var err error
	if len(d.written) > 0 {
		err = d.commitWritten(false)
	}
	switch {
	case failure != nil:
		return d.writeFailed(ctx, failure)
	case err != nil:
		return err
	}
	return d.checkRefused(false)
}

// collectFinished moves the transactions that finished successfully to the written or
// the refused list. It returns the error of the first that failed.
func (d *delivery) collectFinished(synced bool) (failure error) {
	for _, tx := range d.deferred.removeAll() {
		outcome := outcomeOf(tx.batches)
		if outcome.Err != nil || !synced && !outcome.Finished {
			failure = cmp.Or(failure, outcome.Err)
			d.deferred.add(tx)
			continue
		}
		tx.batches, tx.refusals = nil, outcome.Refusals
		d.classify(tx)
	}
	return failure
}

// abandonDeferred closes the sink, which drops its open batches, and rolls back those
// that it had not finished. It returns the number of their events.
func (d *delivery) abandonDeferred(ctx context.Context) (events int) {
	timeout := lifecycle.RestartTimeout
	if ctx.Err() != nil {
		timeout = component.Grace(ctx, 1)
	}
	d.sink.close(ctx, time.Now().Add(timeout))
	_ = d.collectFinished(false) // the caller has a failure already
	if len(d.written) > 0 {
		_ = d.commitWritten(false) // they stay open, and the next attempt reports the error
	}
	events = d.deferred.size.Events
	d.deferred.rollback()
	return events
}
