package sinkrunner

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/event"
)

// The bounds on one sink's open transactions, besides half of its channel.
const (
	maxOpenBytes = 1 << 30
	// maxOpenTransactions bounds the memory of many small batches.
	maxOpenTransactions = 100_000
	maxOpenAge          = component.MaxDeferTime
)

// An openTransaction has been detached from its consumer, and is not yet committed or
// rolled back.
type openTransaction struct {
	component.Transaction
	batches  []*component.Batch
	size     component.Size
	began    time.Time
	number   uint64              // in the order of beginning
	element  *list.Element       // in the openTransactions that it was last added to
	refusals []component.Refusal // set once it has finished
}

func (t *openTransaction) accepted() int { return t.size.Events - len(t.refusals) }

// detach makes the current transaction an open one.
func (d *delivery) detach() *openTransaction {
	tx := &openTransaction{Transaction: d.queue.Detach(), batches: slices.Clone(d.tx.batches), size: d.tx.size, began: time.Now()}
	d.detached++
	tx.number = d.detached
	d.tx.reset()
	return tx
}

// openTransactions are in the order in which they began. There may be many thousands,
// which finish in any order, so no operation on one depends on their number.
type openTransactions struct {
	order list.List // of *openTransaction
	size  component.Size
}

func (o *openTransactions) len() int { return o.order.Len() }

func (o *openTransactions) oldest() *openTransaction { return o.order.Front().Value.(*openTransaction) }

func (o *openTransactions) add(tx *openTransaction) {
	tx.element = o.order.PushBack(tx)
	o.size.Events += tx.size.Events
	o.size.Bytes += tx.size.Bytes
}

func (o *openTransactions) all() []*openTransaction {
	all := make([]*openTransaction, 0, o.len())
	for e := o.order.Front(); e != nil; e = e.Next() {
		all = append(all, e.Value.(*openTransaction))
	}
	return all
}

func (o *openTransactions) removeAll() []*openTransaction {
	all := o.all()
	*o = openTransactions{}
	return all
}

func (o *openTransactions) rollback() {
	for _, tx := range o.removeAll() {
		tx.Rollback()
	}
}

// expiry returns when the oldest will be too old, or zero if there are none.
func (o *openTransactions) expiry() time.Time {
	if o.len() == 0 {
		return time.Time{}
	}
	return o.oldest().began.Add(maxOpenAge)
}

func (o *openTransactions) hasExpired() bool { return o.len() > 0 && !time.Now().Before(o.expiry()) }

// deferredTransactions can also be found by the first batch of each.
type deferredTransactions struct {
	openTransactions
	byBatch map[*component.Batch]*openTransaction
}

func (o *deferredTransactions) add(tx *openTransaction) {
	if o.byBatch == nil {
		o.byBatch = map[*component.Batch]*openTransaction{}
	}
	o.openTransactions.add(tx)
	o.byBatch[tx.batches[0]] = tx
}

func (o *deferredTransactions) remove(tx *openTransaction) {
	o.order.Remove(tx.element)
	delete(o.byBatch, tx.batches[0])
	o.size.Events -= tx.size.Events
	o.size.Bytes -= tx.size.Bytes
}

// of returns the open transactions that begin with any of batches, each once.
func (o *deferredTransactions) of(batches map[*component.Batch]struct{}) (found []*openTransaction) {
	for batch := range batches {
		if tx := o.byBatch[batch]; tx != nil {
			found = append(found, tx)
		}
	}
	slices.SortFunc(found, func(a, b *openTransaction) int { return cmp.Compare(a.number, b.number) })
	return found
}

func (o *deferredTransactions) isAtLimit() bool {
	return o.size.Bytes >= maxOpenBytes || o.len() >= maxOpenTransactions || o.hasExpired()
}

// finishedBatches collects the batches that a sink finishes, on any goroutine.
type finishedBatches struct {
	mu      sync.Mutex
	batches map[*component.Batch]struct{}
}

func (f *finishedBatches) add(batch *component.Batch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.batches == nil {
		f.batches = map[*component.Batch]struct{}{}
	}
	f.batches[batch] = struct{}{}
}

func (f *finishedBatches) take() (batches map[*component.Batch]struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	batches, f.batches = f.batches, nil
	return batches
}

func (d *delivery) newBatch(events []event.Event) *component.Batch {
	if d.sink.syncer == nil {
		return component.NewBatch(events, nil)
	}
	var batch *component.Batch
	batch = component.NewBatch(events, func() {
		d.finished.add(batch)
		d.wake.Send()
	})
	return batch
}

// checkDeferred commits the transactions that the sink has finished, and makes the sink
// finish the others if they have reached a limit.
func (d *delivery) checkDeferred(ctx context.Context, idle bool) error {
	if crash := d.sink.crash.Load(); crash != nil && d.sink.open {
		err := d.writeFailed(ctx, crash)
		d.sink.stayClosed(err)
		return err
	}
	if finished := d.deferred.of(d.finished.take()); len(finished) > 0 {
		if err := d.commitFinished(ctx, finished, false); err != nil {
			return err
		}
	}
	if d.deferred.len() == 0 {
		return nil
	}
	if d.deferred.isAtLimit() || d.queue.IsHalfFilledBy(d.deferred.size) ||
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
	return d.commitFinished(ctx, d.deferred.all(), true)
}

// commitFinished commits the candidates that have finished, which is all of them if
// the sink has just been synced. If one has failed, it rolls back all that are still
// open.
func (d *delivery) commitFinished(ctx context.Context, candidates []*openTransaction, synced bool) error {
	failure := d.collectFinished(candidates, synced)
	var err error
	if len(d.written) > 0 {
		err = d.commitWritten(ctx, false)
	}
	switch {
	case failure != nil:
		return d.writeFailed(ctx, failure)
	case err != nil:
		return err
	}
	return d.checkRefused(ctx, false)
}

// collectFinished moves the candidates that finished successfully to the written or
// the refused list. It returns the error of the first that failed.
func (d *delivery) collectFinished(candidates []*openTransaction, synced bool) (failure error) {
	for _, tx := range candidates {
		outcome := outcomeOf(tx.batches)
		if outcome.Err != nil || !synced && !outcome.Finished {
			failure = cmp.Or(failure, outcome.Err)
			continue
		}
		d.deferred.remove(tx)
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
	_ = d.collectFinished(d.deferred.all(), false) // the caller has a failure already
	if len(d.written) > 0 {
		_ = d.commitWritten(ctx, false) // they stay open, and the next attempt reports the error
	}
	events = d.deferred.size.Events
	d.deferred.rollback()
	clear(d.deferred.byBatch)
	return events
}
