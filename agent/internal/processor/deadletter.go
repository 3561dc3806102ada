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

// writeDeadLetters stores the bad events of d. The last events of a stopping source may
// pass the file's limit, since nobody can send them again. So may those of a replay,
// which are in the file already.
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
		})
	}
	return err
}

// RefreshHealth looks at the dead-letter file, since a refused sender may never try again.
func (p *Processor) RefreshHealth() {
	isRaised := func(c component.Condition) bool { return c.Kind == deadLetterFull }
	if slices.ContainsFunc(p.source.Health.Conditions(), isRaised) && !p.deadLetterFile.IsFull() {
		p.source.Health.Clear(deadLetterFull)
	}
}

// Replay is like PutAcked, for dead letters, which enter at their stage. It returns
// those that it has written to the file again.
func (p *Processor) Replay(ctx context.Context, stage deadletter.Stage, events []event.Event, ack component.Ack) (failedAgain []deadletter.Letter, err error) {
	var put pendingPut
	size := component.SizeOf(events)
	switch name, isChannel := stage.Channel(); {
	case isChannel:
		position := slices.IndexFunc(p.channels, func(c *channelrunner.Channel) bool { return c.Name == name })
		if position < 0 {
			return nil, fmt.Errorf("a letter is for the channel %s, which the source no longer feeds", name)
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
