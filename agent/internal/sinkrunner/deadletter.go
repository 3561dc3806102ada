package sinkrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
)

// A file of dead letters for each transaction would flood a sink's destination. So after
// a burst, there is one in each interval.
const (
	storeBurst    = 5
	storeInterval = 10 * time.Second
)

const (
	// maxWaitingDeadLetters is how many may wait for a file that cannot be written,
	// while the sink goes on with other events.
	maxWaitingDeadLetters = 1000
	deadLetterFailedKind  = "dead_letter_failed" // a condition's kind
)

// DeadLetterStore returns nil unless the sink keeps its dead letters at its destination.
func (s *Sink) DeadLetterStore() component.DeadLetterStore {
	if keeper, ok := s.writer.(component.DeadLetterKeeper); ok {
		return keeper.DeadLetters()
	}
	return nil
}

// mayHold reports whether dead letters can wait for the sink's next file of them, without
// slowing the flow. Those that have failed to be written do not.
func (d *delivery) mayHold() bool {
	size := d.written.size
	return time.Now().Before(d.nextStoreAt) && d.retryAt.IsZero() && !d.draining && !d.closing &&
		size.Bytes < maxRefusedBytes && !d.sink.Channel.IsHalfFilledBy(size) && !d.sink.Channel.IsStalled()
}

// commitWritten writes the dead letters of the written transactions to the file, and
// commits the transactions. If the file cannot take them, the transactions stay open, so
// that their other events are not written again.
func (d *delivery) commitWritten(ctx context.Context) error {
	if d.written.len() == 0 || d.mayHold() {
		return nil
	}
	var deadLetters []deadletter.Letter
	var bytes int
	for _, tx := range d.written.all() {
		for _, r := range tx.refusals {
			deadLetters = append(deadLetters, deadletter.Letter{Event: r.Event, Reason: fmt.Sprint(r.Err)})
			bytes += r.Event.Size()
		}
	}
	overfill := d.closing || d.replayed != nil
	if err := d.writeDeadLetters(ctx, deadLetters, overfill); err != nil {
		d.retryAt = time.Now().Add(deadletter.RetryInterval)
		// The limit is there to stop a sink that refuses too much. A full disk need not.
		d.blocked = errors.Is(err, deadletter.ErrFull) || len(deadLetters) >= maxWaitingDeadLetters || bytes >= maxRefusedBytes
		if d.blocked || overfill {
			return err
		}
		d.sink.Health.Raise(component.Condition{Kind: deadLetterFailedKind, Err: err})
		return nil
	}
	d.blocked, d.retryAt = false, time.Time{}
	d.sink.Health.Clear(deadLetterFailedKind)
	if d.replayed != nil {
		d.replayed(deadLetters)
	}
	var failure error
	for _, tx := range d.written.removeAll() {
		failure = cmp.Or(failure, d.commitTaken(tx, tx.accepted()))
	}
	return failure
}

func (d *delivery) writeDeadLetters(ctx context.Context, deadLetters []deadletter.Letter, overfill bool) error {
	ctx, release := component.Outlive(ctx, 0.5)
	defer release()
	return lifecycle.Guard(func() error {
		store := d.sink.DeadLetterStore()
		err := d.sink.deadLetterFile.WriteToStore(ctx, store, deadLetters, overfill)
		if err == nil && store != nil && d.replayed == nil {
			d.delayNextStore()
		}
		return err
	})
}

// delayNextStore moves nextStoreAt on by one interval, from no further back than a burst allows.
func (d *delivery) delayNextStore() {
	if earliest := time.Now().Add(-(storeBurst - 1) * storeInterval); d.nextStoreAt.Before(earliest) {
		d.nextStoreAt = earliest
	}
	d.nextStoreAt = d.nextStoreAt.Add(storeInterval)
}
