package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
)

// noSubBatch is returned in place of a sub-batch's index when the dead-letter file
// failed.
const noSubBatch = -1

// store writes put to its required channels, and dead-letters its failed events. After
// an error it returns the index of the sub-batch that failed, and can be called again
// for the rest.
//
// A refused sender sends the whole batch again, so nothing is written until capacity is
// reserved wherever it can be. Channels that cannot reserve are written first, since
// they are the most likely to fail.
func (p *Processor) store(ctx context.Context, put *pendingPut, opts putOptions) (int, error) {
	defer put.unreserve()
	if at, err := put.reserve(ctx, opts.wait); err != nil {
		return at, err
	}
	if len(put.deadLetters) > 0 && p.deadLetterFile.IsFull() {
		if err := p.writeDeadLetters(put, opts); err != nil {
			return noSubBatch, err
		}
	}
	if at, err := put.putSubBatches(ctx, false, opts.receipt); err != nil {
		return at, err
	}
	if err := p.writeDeadLetters(put, opts); err != nil {
		return noSubBatch, err
	}
	return put.putSubBatches(ctx, true, opts.receipt)
}

// putSubBatches writes to the channels that can reserve, or to those that cannot.
func (put *pendingPut) putSubBatches(ctx context.Context, reservers bool, receipt *component.Receipt) (int, error) {
	for i := range put.subBatches {
		s := &put.subBatches[i]
		if !s.isPending() || s.channel.CanReserve() != reservers {
			continue
		}
		s.reserved = false
		if err := s.channel.Put(ctx, s.events, s.size, receipt); err != nil {
			return i, err
		}
		s.stored = true
	}
	return noSubBatch, nil
}

// reserve gets capacity for every pending sub-batch, within one keep-alive.
func (put *pendingPut) reserve(ctx context.Context, wait channelrunner.Wait) (int, error) {
	var began time.Time
	for i := range put.subBatches {
		s := &put.subBatches[i]
		if !s.isPending() || !s.channel.CanReserve() {
			continue
		}
		if !began.IsZero() {
			wait.Spent = time.Since(began)
		} else if len(put.subBatches) > 1 {
			began = time.Now()
		}
		if err := s.channel.Reserve(ctx, s.size, wait); err != nil {
			return i, err
		}
		s.reserved = true
	}
	return noSubBatch, nil
}

func (put *pendingPut) unreserve() {
	for i := range put.subBatches {
		if s := &put.subBatches[i]; s.reserved {
			s.channel.Unreserve(s.size)
			s.reserved = false
		}
	}
}

// accept completes a batch of n events once the required channels hold it: it offers the
// batch to the optional channels, and updates the counters.
func (p *Processor) accept(ctx context.Context, put *pendingPut, n int) {
	for i := range put.subBatches {
		s := &put.subBatches[i]
		if !s.optional {
			continue
		}
		if missed, err := s.offer(ctx); err != nil {
			p.optionalMisses.Add(int64(missed))
			p.source.Health.ReportLoss(component.Loss{
				Reason: "optional_channel", Events: int64(missed),
				NextStep: "Fix the sinks of channel " + s.channel.Name + ", or raise its capacity, or make it required.",
			}, "an optional channel missed events", "channel", s.channel.Name, "error", err)
		}
	}
	if put.unrouted > 0 {
		p.unrouted.Add(int64(put.unrouted))
		p.source.Health.ReportLoss(component.Loss{
			Reason: "unrouted", Events: int64(put.unrouted),
			NextStep: "Add a selector.mapping for their header's value, or a selector.default.",
		}, "events discarded, because the selector gave them no channel")
	}
	p.accepted.Add(int64(n))
	if p.refusing.Load() {
		p.refusing.Store(false)
	}
}

// offer gives an optional channel as much of the start of s as it has space for, so that a
// small channel does not miss every large batch.
func (s *subBatch) offer(ctx context.Context) (missed int, err error) {
	size, refusal := s.channel.ReserveNow(ctx, s.events, s.size)
	if size.Events == 0 {
		return len(s.events), refusal
	}
	events := s.events
	if refusal != nil {
		events = slices.Clone(events[:size.Events]) // other channels share s.events
		cloneIfSmall(events, size, s.size.Bytes)
	}
	if err := s.channel.Put(ctx, events, size, nil); err != nil {
		return len(s.events), err
	}
	return len(s.events) - size.Events, refusal
}

// refuse counts and logs a failure of store, and returns it with its channel's name.
func (p *Processor) refuse(ctx context.Context, put *pendingPut, at int, err error) error {
	p.writeFailures.Add(1)
	log := p.source.Log
	if at == noSubBatch {
		log.Error("batch refused, because the dead-letter file cannot be written", "error", err)
		return err
	}
	c, size := put.subBatches[at].channel, put.subBatches[at].size
	if ctx.Err() == nil && !errors.Is(err, component.ErrClosed) {
		c.NoteRefusal(p.source.Name, size.Events, err)
	}
	fill, neverFits := c.Fill(), errors.Is(err, component.ErrNeverFits)
	isFirst := false // since the last put that succeeded
	if ctx.Err() == nil && !neverFits {
		isFirst = !p.refusing.Swap(true)
	}
	switch {
	case neverFits:
		log.Error("batch refused, because it can never fit in the channel: send smaller batches or raise the capacity",
			"channel", c.Name, "events", size.Events, "bytes", size.Bytes, "capacity", fill.Capacity, "byteCapacity", fill.ByteCapacity)
	case !isFirst:
	case errors.Is(err, component.ErrFull):
		log.Warn("a channel is full, so senders are held back", "channel", c.Name, "error", err)
	default:
		log.Error("cannot put events into a channel", "channel", c.Name, "error", err)
	}
	return fmt.Errorf("%s: %w", c, err)
}
