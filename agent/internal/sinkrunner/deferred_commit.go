package sinkrunner

import (
	"cmp"
	"context"
	"maps"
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
	number   uint64              // of its last batch, which is the only one if it stays deferred
	refusals []component.Refusal // set once it has finished
}

func (t *openTransaction) accepted() int { return t.size.Events - len(t.refusals) }

// detach makes the current transaction an open one.
func (d *delivery) detach() *openTransaction {
	tx := &openTransaction{
		Transaction: d.queue.Detach(), batches: slices.Clone(d.tx.batches),
		size: d.tx.size, began: time.Now(), number: d.lastBatch,
	}
	d.tx.reset()
	return tx
}

// openTransactions is a set of transactions. There may be many thousands, which finish in
// any order, so the cost of adding, finding or removing one must not grow with the set.
type openTransactions struct {
	byNumber map[uint64]*openTransaction
	first    uint64 // no transaction has a lower number
	size     component.Size
}

func (o *openTransactions) len() int { return len(o.byNumber) }

// oldest moves first past the numbers that have gone. The set must not be empty.
func (o *openTransactions) oldest() *openTransaction {
	for o.byNumber[o.first] == nil {
		o.first++
	}
	return o.byNumber[o.first]
}

func (o *openTransactions) add(tx *openTransaction) {
	if o.byNumber == nil {
		o.byNumber = map[uint64]*openTransaction{}
	}
	if o.len() == 0 || tx.number < o.first {
		o.first = tx.number
	}
	o.byNumber[tx.number] = tx
	o.size.Events += tx.size.Events
	o.size.Bytes += tx.size.Bytes
}

func (o *openTransactions) remove(tx *openTransaction) {
	delete(o.byNumber, tx.number)
	o.size.Events -= tx.size.Events
	o.size.Bytes -= tx.size.Bytes
}

// all returns the transactions in the order in which they began.
func (o *openTransactions) all() []*openTransaction {
	all := slices.AppendSeq(make([]*openTransaction, 0, o.len()), maps.Values(o.byNumber))
	slices.SortFunc(all, func(a, b *openTransaction) int { return cmp.Compare(a.number, b.number) })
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

// numbered returns the transactions that have any of numbers, in order and each once.
func (o *openTransactions) numbered(numbers []uint64) (found []*openTransaction) {
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		if tx := o.byNumber[number]; tx != nil {
			found = append(found, tx)
		}
	}
	return found
}

func (o *openTransactions) isAtLimit() bool {
	return o.size.Bytes >= maxOpenBytes || o.len() >= maxOpenTransactions || o.hasExpired()
}

// finishedBatches collects the numbers of the batches that a sink finishes, on any goroutine.
type finishedBatches struct {
	mu      sync.Mutex
	numbers []uint64
}

func (f *finishedBatches) add(number uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.numbers = append(f.numbers, number)
}

func (f *finishedBatches) take() (numbers []uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	numbers, f.numbers = f.numbers, nil
	return numbers
}

func (d *delivery) newBatch(events []event.Event) *component.Batch {
	d.lastBatch++
	if d.sink.syncer == nil {
		return component.NewBatch(events, nil)
	}
	number := d.lastBatch
	return component.NewBatch(events, func() {
		d.finished.add(number)
		d.wake.Send()
	})
}

// checkDeferred commits the transactions that the sink has finished, and makes the sink
// finish the others if they have reached a limit.
func (d *delivery) checkDeferred(ctx context.Context, idle bool) error {
	if crash := d.sink.crash.Load(); crash != nil && d.sink.open {
		err := d.writeFailed(ctx, crash)
		d.sink.stayClosed(err)
		return err
	}
	finished := d.deferred.numbered(d.finished.take())
	if len(finished) > 0 {
		if err := d.commitFinished(ctx, finished, false); err != nil {
			return err
		}
	}
	if d.deferred.len() == 0 {
		return nil
	}
	if d.deferred.isAtLimit() || d.sink.Channel.IsHalfFilledBy(d.deferred.size) ||
		idle && (d.draining || d.sink.Channel.IsStalled()) {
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
	failure, err := d.collectFinished(ctx, candidates, synced)
	switch {
	case failure != nil:
		return d.writeFailed(ctx, failure)
	case err != nil:
		return err
	}
	return d.checkRefused(ctx, false)
}

// collectFinished commits the candidates that finished successfully, or leaves them to
// wait as refused or written ones. failure is the sink's, for the first that failed. err
// is from the channel or the dead-letter file.
func (d *delivery) collectFinished(ctx context.Context, candidates []*openTransaction, synced bool) (failure, err error) {
	for _, tx := range candidates {
		outcome := outcomeOf(tx.batches)
		if outcome.Err != nil || !synced && !outcome.Finished {
			failure = cmp.Or(failure, outcome.Err)
			continue
		}
		d.deferred.remove(tx)
		tx.batches, tx.refusals = nil, outcome.Refusals
		err = cmp.Or(err, d.settle(tx))
	}
	return failure, cmp.Or(d.commitWritten(ctx), err)
}

// abandonDeferred closes the sink, which drops its open batches, and rolls back those
// that it had not finished. It returns the number of their events.
func (d *delivery) abandonDeferred(ctx context.Context) (events int) {
	timeout := lifecycle.RestartTimeout
	if ctx.Err() != nil {
		timeout = component.Grace(ctx, 1)
	}
	d.sink.close(ctx, time.Now().Add(timeout))
	// The caller has a failure already, and dead letters that cannot be written are retried.
	_, _ = d.collectFinished(ctx, d.deferred.all(), false)
	events = d.deferred.size.Events
	d.deferred.rollback()
	return events
}
