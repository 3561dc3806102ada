package sinkrunner

import (
	"context"
	"slices"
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

// heldTransactions wait for the sink's next file of dead letters.
type heldTransactions struct {
	openTransactions
	until time.Time
}

// noteFile moves until on by one interval, from no further back than a burst allows.
func (h *heldTransactions) noteFile() {
	if earliest := time.Now().Add(-(storeBurst - 1) * storeInterval); h.until.Before(earliest) {
		h.until = earliest
	}
	h.until = h.until.Add(storeInterval)
}

// DeadLetterStore returns nil unless the sink keeps its dead letters at its destination.
func (s *Sink) DeadLetterStore() component.DeadLetterStore {
	if keeper, ok := s.writer.(component.DeadLetterKeeper); ok {
		return keeper.DeadLetters()
	}
	return nil
}

// mayHold reports whether dead letters can wait without slowing the flow.
func (d *delivery) mayHold() bool {
	h := &d.held
	return time.Now().Before(h.until) && !d.draining &&
		h.size.Bytes < maxRefusedBytes && !d.sink.Channel.IsHalfFilledBy(h.size) && !d.sink.Channel.IsStalled()
}

// holdOrRelease moves the written transactions that have dead letters to the held ones,
// or all the held ones back.
func (d *delivery) holdOrRelease() {
	if d.closing || !d.mayHold() {
		d.written = append(d.held.removeAll(), d.written...)
		return
	}
	d.written = slices.DeleteFunc(d.written, func(tx *openTransaction) bool {
		if len(tx.refusals) > 0 {
			d.held.add(tx)
		}
		return len(tx.refusals) > 0
	})
}

func (d *delivery) writeDeadLetters(ctx context.Context, deadLetters []deadletter.Letter, overfill bool) error {
	if len(deadLetters) == 0 {
		return nil
	}
	ctx, release := component.Outlive(ctx, 0.5)
	defer release()
	return lifecycle.Guard(func() error {
		store := d.sink.DeadLetterStore()
		err := d.sink.deadLetterFile.WriteToStore(ctx, store, deadLetters, overfill)
		if err == nil && store != nil && d.replayed == nil {
			d.held.noteFile()
		}
		return err
	})
}
