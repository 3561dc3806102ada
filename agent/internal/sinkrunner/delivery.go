package sinkrunner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/internal/pace"
)

// A delivery moves events from one queue to one sink, in transactions.
//
// Most transactions are committed as soon as they are written. The others are detached,
// and wait in one of three places: deferred, for the sink to finish them; refused, for
// the destination to accept another event; or written, for their dead letters to be stored.
type delivery struct {
	sink  *Sink
	queue component.Consumer // of the sink's channel or, in a replay, of the dead-letter file
	// replayed is set in a replay, and receives the dead letters that have failed again.
	replayed func([]deadletter.Letter)
	// draining is set if no more events will ever come.
	draining bool
	closing  bool // set by close

	wake     pace.Signal
	finished finishedBatches

	// lateErr is a failure between attempts. The next attempt returns it to the group's
	// processor.
	lateErr error

	tx         transaction
	lastBatch  uint64 // batches are numbered from 1
	maxBatches int    // in a transaction: 1 after a failure, and then doubling
	search     panicSearch

	deferred    openTransactions
	refused     refusals
	written     openTransactions
	nextStoreAt time.Time // when the sink's destination may get another file of dead letters
	retryAt     time.Time // after a failure to write dead letters, when to try again
	blocked     bool      // whether the sink takes no more events until then
}

// newDelivery signals wake when an attempt would have something new to do.
func newDelivery(sink *Sink, from component.Consumer, wake pace.Signal) *delivery {
	return &delivery{sink: sink, queue: from, wake: wake, maxBatches: math.MaxInt, refused: refusals{limit: maxRefusals}}
}

// attempt runs one transaction, or as many as it takes to find the event behind a panic,
// or to learn whether a failing destination accepts anything. It returns nil,
// component.ErrIdle or the sink's failure.
func (d *delivery) attempt(ctx context.Context) error {
	if err := d.lateErr; err != nil {
		d.lateErr = nil
		return err
	}
	err := d.step(ctx)
	for ctx.Err() == nil && d.hasMoreSteps(err) {
		err = d.step(ctx)
	}
	if err != nil && !errors.Is(err, component.ErrIdle) {
		d.sink.fail(ctx, err)
	}
	return err
}

func (d *delivery) hasMoreSteps(err error) bool {
	if d.search.remaining > 0 {
		return d.sink.downErr == nil && (err == nil || lifecycle.IsPanic(err))
	}
	return err == nil && d.refused.isStillRefusing()
}

func (d *delivery) step(ctx context.Context) error {
	if d.blocked {
		return d.commitWritten(ctx)
	}
	if err := d.sink.ensureOpen(ctx); err != nil {
		return err
	}
	err := d.transact(ctx)
	if !errors.Is(err, errNothingTaken) {
		return err
	}
	d.search.remaining, d.refused.confirmed = 0, 0
	if d.refused.isStillRefusing() {
		return d.failRefused()
	}
	return component.ErrIdle
}

// maintain commits, retries or expires the detached transactions between attempts, since
// the group may not choose this sink again. idle is whether the queue has just returned
// no events.
func (d *delivery) maintain(ctx context.Context, idle bool) {
	var err error
	if d.written.len() > 0 && !time.Now().Before(d.retryAt) {
		err = d.commitWritten(ctx)
	}
	if err == nil {
		err = d.checkDeferred(ctx, idle)
	}
	if err == nil {
		err = d.checkRefused(ctx, idle)
	}
	if err != nil {
		d.sink.fail(ctx, err)
		if !d.blocked {
			d.lateErr = err
		}
	}
}

// dueAt returns when maintain next has timed work to do, or zero if it has none.
func (d *delivery) dueAt() time.Time {
	due := lifecycle.Earlier(d.deferred.expiry(), d.refused.expiry())
	if d.written.len() > 0 {
		due = lifecycle.Earlier(due, cmp.Or(d.retryAt, d.nextStoreAt))
	}
	return due
}

// close commits what it can, and rolls back the rest. A transaction that is waiting only
// for the dead-letter file may exceed that file's limit, so that its events are not
// written twice.
func (d *delivery) close(ctx context.Context) {
	d.closing = true
	var err error
	if d.deferred.len() > 0 {
		err = d.finishDeferred(ctx)
	}
	err = errors.Join(err, d.commitWritten(ctx))
	if err != nil {
		d.sink.Log.Error("cannot commit a batch; it stays in the channel and will be written again", "error", err)
	}
	d.sink.Health.Clear(refusedKind)
	d.queue.Close()
}
