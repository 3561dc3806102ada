package sourcerunner

import (
	"context"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/processor"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// pendingAcks counts a source's batches that are neither safe nor discarded.
type pendingAcks struct {
	count   atomic.Int64
	settled pace.Signal // signalled when count falls to zero
}

func (p *pendingAcks) any() bool { return p.count.Load() > 0 }

func (p *pendingAcks) done() {
	if p.count.Add(-1) == 0 {
		p.settled.Send()
	}
}

// await returns when there are none, at deadline, or when ctx ends.
func (p *pendingAcks) await(ctx context.Context, deadline time.Time) {
	for timeout := lifecycle.At(deadline); p.any(); {
		select {
		case <-p.settled:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}

// An output is the [component.Output] of a source.
type output struct {
	*processor.Processor
	source *Source
}

func (o output) PutAcked(ctx context.Context, events []event.Event, ack component.Ack) error {
	s, done := o.source, ack.Done
	// A channel calls Done, so a panic in it must be charged to the source and not to the
	// channel.
	ack.Done = func(err error) {
		defer s.acks.done()
		s.node.Goroutines.Run(func() { done(err) })
	}
	s.acks.count.Add(1)
	err := o.Processor.PutAcked(ctx, events, ack)
	if err != nil {
		s.acks.done()
	}
	return err
}
