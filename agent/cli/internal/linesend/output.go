package linesend

import (
	"context"

	"example.com/millrace/event"
	"example.com/millrace/producer"
)

// An output takes the events of one run.
type output struct {
	producer     *producer.Producer
	retryLimiter *retryLimiter // the producer's client
}

// send is done with e when it returns nil. After an error the run must end.
//
// The producer would hold one more copy of an event that is larger than its
// buffer. So such an event waits here, and an empty one takes its place in the
// producer, which still does the retrying.
func (o output) send(ctx context.Context, e event.Event) error {
	if err := ctx.Err(); err != nil {
		return err // Send would go on accepting events while it has space
	}
	if len(e.Body) < bufferBytes {
		return o.producer.Send(ctx, e)
	}
	if err := o.producer.Flush(ctx); err != nil {
		return err
	}
	o.retryLimiter.substitute.Store(&[]event.Event{e})
	if err := o.producer.Send(ctx, event.Event{}); err != nil {
		return err
	}
	if err := o.producer.Flush(ctx); err != nil {
		return err // the substitute stays, or the empty event might be sent
	}
	o.retryLimiter.substitute.Store(nil)
	return nil
}
