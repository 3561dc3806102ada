package processor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
)

// noShare stands for the dead-letter file where a share's index is wanted.
const noShare = -1

// store puts d in its required channels, and dead-letters its bad events. After a
// failure it gives the index of the share at fault, and can be called again for
// what remains.
//
// A sender that is refused sends the whole batch again, so nothing is written until
// all that can be checked has been. The channels that cannot reserve come next, since
// they are the likeliest to fail.
func (p *Processor) store(ctx context.Context, d *delivery, opts putOptions) (int, error) {
	defer d.unreserve()
	if at, err := d.reserve(ctx, opts.wait); err != nil {
		return at, err
	}
	if len(d.letters) > 0 && p.deadLetters.IsFull() {
		if err := p.writeLetters(d, opts); err != nil {
			return noShare, err
		}
	}
	if at, err := d.putShares(ctx, false, opts.receipt); err != nil {
		return at, err
	}
	if err := p.writeLetters(d, opts); err != nil {
		return noShare, err
	}
	return d.putShares(ctx, true, opts.receipt)
}

// putShares writes to the channels that can reserve, or to those that cannot.
func (d *delivery) putShares(ctx context.Context, reservers bool, receipt *component.Receipt) (int, error) {
	for i := range d.shares {
		s := &d.shares[i]
		if !s.due() || s.channel.CanReserve() != reservers {
			continue
		}
		s.reserved = false
		if err := s.channel.Put(ctx, s.events, s.size, receipt); err != nil {
			return i, err
		}
		s.stored = true
	}
	return noShare, nil
}

// reserve gets capacity for every share that is due, under one keep-alive.
func (d *delivery) reserve(ctx context.Context, wait channelrunner.Wait) (int, error) {
	var began time.Time
	for i := range d.shares {
		s := &d.shares[i]
		if !s.due() || !s.channel.CanReserve() {
			continue
		}
		if !began.IsZero() {
			wait.Spent = time.Since(began)
		} else if len(d.shares) > 1 {
			began = time.Now()
		}
		if err := s.channel.Reserve(ctx, s.size, wait); err != nil {
			return i, err
		}
		s.reserved = true
	}
	return noShare, nil
}

func (d *delivery) unreserve() {
	for i := range d.shares {
		if s := &d.shares[i]; s.reserved {
			s.channel.Unreserve(s.size)
			s.reserved = false
		}
	}
}

// accept finishes with a batch of n events that the required channels hold.
func (p *Processor) accept(ctx context.Context, d *delivery, n int) {
	for i := range d.shares {
		s := &d.shares[i]
		if !s.optional {
			continue
		}
		if err := s.channel.Offer(ctx, s.events, s.size); err != nil {
			p.optionalMisses.Add(int64(s.size.Events))
			p.source.Health.ReportLoss(component.Loss{Reason: "optional_channel", Events: int64(s.size.Events)},
				"an optional channel missed events", "channel", s.channel.Name, "error", err)
		}
	}
	if d.unrouted > 0 {
		p.unrouted.Add(int64(d.unrouted))
		p.source.Health.ReportLoss(component.Loss{Reason: "unrouted", Events: int64(d.unrouted)},
			"events discarded, because the selector gave them no channel")
	}
	p.accepted.Add(int64(n))
	if p.refusing.Load() {
		p.refusing.Store(false)
	}
}

// refuse counts and logs a failure of store, and returns it with its channel's name.
func (p *Processor) refuse(ctx context.Context, d *delivery, at int, err error) error {
	p.writeFailures.Add(1)
	log := p.source.Log
	if at == noShare {
		log.Error("batch refused, because the dead-letter file cannot be written", "error", err)
		return err
	}
	c, size := d.shares[at].channel, d.shares[at].size
	fill := c.Fill()
	switch {
	case errors.Is(err, component.ErrNeverFits):
		log.Error("batch refused, because it can never fit in the channel: send smaller batches or raise the capacity",
			"channel", c.Name, "events", size.Events, "bytes", size.Bytes, "capacity", fill.Capacity, "byteCapacity", fill.ByteCapacity)
	case ctx.Err() != nil || p.refusing.Swap(true):
	case errors.Is(err, component.ErrFull):
		log.Warn("a channel is full, so senders are held back", "channel", c.Name, "error", err)
	default:
		log.Error("a channel cannot take events", "channel", c.Name, "error", err)
	}
	return fmt.Errorf("%s: %w", c, err)
}
