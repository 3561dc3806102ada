package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/event"
)

// deadLetterFull is the kind of the condition that a batch waits for that file.
const deadLetterFull = "dead_letter_full"

// writeDeadLetters writes the dead letters of put to the file. The last events of a
// stopping source may exceed the file's limit, since their senders cannot send them
// again. So may replayed events, which are already in the file.
func (p *Processor) writeDeadLetters(put *pendingPut, opts putOptions) error {
	if len(put.deadLetters) == 0 {
		return nil
	}
	err := p.deadLetterFile.Write(put.deadLetters, opts.wait.Overflow.IsActive() || opts.replayed != nil)
	switch {
	case err == nil:
		if opts.replayed != nil {
			*opts.replayed = append(*opts.replayed, put.deadLetters...)
		}
		put.deadLetters = nil
		p.source.Health.Clear(deadLetterFull)
	case errors.Is(err, deadletter.ErrFull):
		p.source.Health.Raise(component.Condition{
			Kind: deadLetterFull, Severity: component.Failing, Summary: deadletter.ErrFull.Error(), Err: err,
			NextStep: "Fix the cause of the dead letters and run millrace replay, or raise --dead-letter-limit.",
		})
	}
	return err
}

// watchFailures raises a condition while every event is dead-lettered on arrival. failed has
// the dead letters of a batch of n events.
func (p *Processor) watchFailures(failed []deadletter.Letter, n int) {
	const kind, threshold = "every_event_fails", 100
	switch {
	case len(failed) < n && p.failedInARow.Load() > 0:
		p.failedInARow.Store(0)
		p.source.Health.Clear(kind)
	case len(failed) == n && n > 0:
		inARow := p.failedInARow.Add(int64(n))
		if inARow < threshold {
			return
		}
		p.source.Health.Raise(component.Condition{
			Kind: kind, Summary: "an interceptor or the selector fails on every event", Err: errors.New(failed[n-1].Reason),
			NextStep: "Try some lines with millrace test, fix the configuration, and run millrace replay.",
		})
	}
}

// RefreshHealth clears the condition if the dead-letter file is no longer full. A put
// would also clear it, but a refused sender may never retry.
func (p *Processor) RefreshHealth() {
	isRaised := func(c component.Condition) bool { return c.Kind == deadLetterFull }
	if slices.ContainsFunc(p.source.Health.Conditions(), isRaised) && !p.deadLetterFile.WasFull() {
		p.source.Health.Clear(deadLetterFull)
	}
}

// Replay is like PutAcked, for dead letters, which enter the flow at stage. It returns
// those that failed again and were written back to the file.
func (p *Processor) Replay(ctx context.Context, stage deadletter.Stage, events []event.Event, ack component.Ack) (failedAgain []deadletter.Letter, err error) {
	var put pendingPut
	size := component.SizeOf(events)
	switch name, isChannel := stage.Channel(); {
	case isChannel:
		position := slices.IndexFunc(p.channels, func(c *channelrunner.Channel) bool { return c.Name == name })
		if position < 0 {
			return nil, fmt.Errorf("a dead letter is for channel %s, which is no longer one of the source's channels", name)
		}
		put.subBatches = []subBatch{{channel: p.channels[position], events: events, size: size}}
	case stage == deadletter.Selector:
		put = p.route(events, size, size.Bytes, nil)
	default:
		put = p.prepare(events, nil)
	}
	err = p.storeAndAck(ctx, &put, len(events), putOptions{receipt: component.NewReceipt(ack), replayed: &failedAgain})
	p.Flush()
	return failedAgain, err
}
