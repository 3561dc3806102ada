package sinkrunner

import (
	"context"
	"fmt"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/membudget"
	"example.com/millrace/internal/plural"
)

const (
	// maxRefusals is how many events a destination may refuse, accepting none, before
	// the sink is failing.
	maxRefusals = 100
	// maxRefusedBytes bounds the memory of the refused events that wait.
	maxRefusedBytes = 64 << 20

	refusedKind = "refused" // a condition's kind
)

// refusals are the transactions in which the destination accepted no event. A wrong
// setting would make it refuse everything, so their events stay in the channel, and are
// dead-lettered only once it accepts another.
type refusals struct {
	openTransactions
	// failing is whether they have made the sink fail, with nothing accepted since.
	failing bool
	// limit is how many may wait. It doubles while the sink fails on the same events, so
	// that a long run of bad events cannot block the events behind it forever.
	limit int
	// committedAtFailure tells whether another sink has since delivered those events.
	committedAtFailure int64
	// confirmed is how many events, at the head of the queue, were refused before an
	// acceptance, and are being tried once more. Another refusal of them need not wait.
	confirmed int
}

// isStillRefusing reports whether a failing sink has refused more events, and accepted none.
func (r *refusals) isStillRefusing() bool { return r.failing && r.len() > 0 }

// useConfirmed subtracts events that have been tried from confirmed, and reports whether
// the first of them had been refused before.
func (r *refusals) useConfirmed(events int) bool {
	confirmed := r.confirmed > 0
	r.confirmed = max(0, r.confirmed-events)
	return confirmed
}

// reset is called when the destination accepts an event.
func (r *refusals) reset() { r.failing, r.limit = false, maxRefusals }

// settle commits a finished transaction, unless it has refusals. Then it has to wait, as a
// written one or a refused one. A blocked sink's transactions all wait, since a commit
// would mark that sink as recovered.
func (d *delivery) settle(tx *openTransaction) error {
	byDestination := slices.ContainsFunc(tx.refusals, func(r component.Refusal) bool { return r.ByDestination })
	confirmed := d.refused.useConfirmed(tx.size.Events)
	if tx.accepted() > 0 {
		d.releaseRefused()
	}
	switch {
	case len(tx.refusals) == 0 && !d.blocked:
		return d.commitTaken(tx, tx.accepted())
	case tx.accepted() > 0 || !byDestination || confirmed || d.replayed != nil:
		d.written.add(tx)
	default:
		tx.size.Bytes = 0
		for _, refusal := range tx.refusals {
			tx.size.Bytes += refusal.Event.Size()
		}
		d.refused.add(tx)
	}
	return nil
}

// releaseRefused is called when the destination accepts an event. If the sink was
// failing, the cause may just have been fixed, so the refused events are retried once
// before they are dead-lettered.
func (d *delivery) releaseRefused() {
	r := &d.refused
	if r.isStillRefusing() {
		r.confirmed = r.size.Events
		r.rollback()
	}
	for _, tx := range r.removeAll() {
		d.written.add(tx)
	}
	r.reset()
	d.sink.Health.Clear(refusedKind)
}

// checkRefused dead-letters, retries or fails the refused transactions once they can
// wait no longer.
func (d *delivery) checkRefused(ctx context.Context, idle bool) error {
	switch r := &d.refused; {
	case r.len() == 0:
		return nil
	case idle && d.draining && d.sink.HasDelivered():
		d.releaseRefused() // no later event will come, so an earlier success counts instead
		return d.commitWritten(ctx)
	case r.size.Events >= r.limit, r.size.Bytes >= membudget.Share(maxRefusedBytes, 8), idle && (d.draining || d.sink.Channel.IsStalled()):
		return d.failRefused()
	case r.hasExpired():
		r.rollback() // the destination may accept them now
		d.sink.Health.Clear(refusedKind)
	case idle:
		d.sink.Health.Raise(component.Condition{
			Kind: refusedKind, Err: r.oldest().refusals[0].Err,
			Summary:  "the destination refused " + plural.Count(r.size.Events, "event") + ", and has accepted none since",
			NextStep: "Check the sink's settings and the destination's limits. If only these events are bad, the next good one moves them to the dead-letter file.",
		})
	}
	return nil
}

// failRefused rolls back the refused events, and returns the sink's failure.
func (d *delivery) failRefused() error {
	r := &d.refused
	err := fmt.Errorf("the destination refused %s and accepted none; first error: %w",
		plural.Count(r.size.Events, "event"), r.oldest().refusals[0].Err)
	committed := d.sink.Channel.Taken()
	if r.failing && committed != r.committedAtFailure {
		r.limit = maxRefusals
	} else {
		r.limit = max(r.limit, 2*r.size.Events)
	}
	r.failing, r.committedAtFailure = true, committed
	r.rollback()
	d.sink.counts.writeFailures.Add(1)
	d.sink.Health.Clear(refusedKind)
	return err
}
