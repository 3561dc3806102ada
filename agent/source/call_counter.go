package source

import (
	"context"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const readFailCounter = "EventReadFail"

// A callCounter counts a sender's calls of one kind, under Flume's names.
type callCounter struct{ received, accepted *atomic.Int64 }

func newCallCounter(counters *component.Counters, kind string) callCounter {
	return callCounter{counters.Counter(kind + "ReceivedCount"), counters.Counter(kind + "AcceptedCount")}
}

// put stores the events of one call. A call with no events is a health check, so it
// succeeds even if the channels are full.
func (c callCounter) put(ctx context.Context, out component.Output, events []event.Event) error {
	c.received.Add(1)
	if len(events) > 0 {
		if err := out.Put(ctx, events); err != nil {
			return err
		}
	}
	c.accepted.Add(1)
	return nil
}

// putAcked stores one batch of a source that can read its events again.
func (c callCounter) putAcked(ctx context.Context, out component.Output, events []event.Event, done func(error)) error {
	c.received.Add(1)
	err := out.PutAcked(ctx, events, component.Ack{Done: done})
	if err == nil {
		c.accepted.Add(1)
	}
	return err
}
