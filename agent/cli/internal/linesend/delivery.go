package linesend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

// A delivery sends the events of one run through a producer. It is also that producer's
// client, so that it sees each call and can give up, where the producer would retry forever.
type delivery struct {
	rpcclient.RpcClient
	producer *producer.Producer
	retryFor time.Duration
	log      *slog.Logger

	ctx    context.Context // ends when the delivery gives up, with the reason as its cause
	giveUp context.CancelCauseFunc
	// substitute, if set, is sent in place of the producer's only event.
	substitute atomic.Pointer[[]event.Event]

	mu sync.Mutex // guards the rest
	// timer starts with the first call after the last progress, so it does not run while no
	// line is waiting. It is nil while it is not running.
	timer   *time.Timer
	lastErr error // since the last progress
	// tail has the outcomes from the first event that is not stored, up to the last that an
	// agent may hold. With routing by key, some of those are stored.
	tail []rpcclient.Outcome
}

// deliver calls feed, and waits for what that sends to be stored. feed's context ends with
// stop, or when the delivery gives up.
func (s Sender) deliver(stop, abort context.Context, feed func(context.Context, *delivery) error) (Progress, error) {
	d := &delivery{RpcClient: s.Client, retryFor: s.RetryFor, log: s.Logger}
	d.ctx, d.giveUp = context.WithCancelCause(context.Background())
	defer d.giveUp(nil)
	defer context.AfterFunc(abort, func() { d.giveUp(ErrInterrupted) })()
	reading, stopReading := context.WithCancelCause(d.ctx)
	defer stopReading(nil)
	defer context.AfterFunc(stop, func() { stopReading(ErrInterrupted) })()

	// The producer's own lines would repeat the client's, and promise to retry forever.
	d.producer = producer.New(d, producer.Config{MaxBytes: bufferBytes, Logger: slog.New(slog.DiscardHandler)})
	err := feed(reading, d)
	if d.producer.Close(d.ctx) != nil {
		if failure := context.Cause(d.ctx); !errors.Is(err, failure) {
			err = errors.Join(err, failure)
		}
	}
	return d.finish(), err
}

// send is done with e when it returns nil. After an error the run must end.
//
// The producer would hold one more copy of an event that is larger than its
// buffer. So such an event waits here, and an empty one takes its place in the
// producer, which still does the retrying.
func (d *delivery) send(e event.Event) error {
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx) // Send would go on accepting events while it has space
	}
	if len(e.Body) < bufferBytes {
		return d.explain(d.producer.Send(d.ctx, e))
	}
	if err := d.flush(); err != nil {
		return err
	}
	d.substitute.Store(&[]event.Event{e})
	if err := d.send(event.Event{}); err != nil {
		return err
	}
	if err := d.flush(); err != nil {
		return err // the substitute stays, or the empty event might be sent
	}
	d.substitute.Store(nil)
	return nil
}

// flush waits until the events so far are stored.
func (d *delivery) flush() error { return d.explain(d.producer.Flush(d.ctx)) }

// explain replaces an error of the producer with the reason for giving up, if there is one.
func (d *delivery) explain(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(d.ctx), err)
}

func (d *delivery) MaxEventSize() int { return rpcclient.MaxEventSize(d.RpcClient) }

func (d *delivery) NextBatchSize() int { return rpcclient.NextBatchSize(d.RpcClient) }

func (d *delivery) AppendBatch(ctx context.Context, events []event.Event) error {
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx) // the producer retries until it is closed
	}
	d.startTimer()
	if substitute := d.substitute.Load(); substitute != nil {
		events = *substitute
	}
	err := d.RpcClient.AppendBatch(ctx, events)
	outcome := rpcclient.DeliveryError{}
	if err == nil {
		outcome.Delivered = len(events)
	} else if failure, ok := errors.AsType[*rpcclient.DeliveryError](err); ok {
		outcome = *failure
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.record(&outcome)
	if outcome.Delivered > 0 || slices.Contains(outcome.Outcomes, rpcclient.Stored) {
		d.stopTimer()
	}
	wasFailing := d.lastErr != nil
	d.lastErr = cause(err)
	switch {
	case err == nil, ctx.Err() != nil:
	case d.retryFor == 0, outcome.Permanent():
		d.giveUp(d.lastErr)
	case !wasFailing:
		d.log.Info("sending failed; retrying for up to " + d.retryFor.String())
	}
	return err
}

// record applies the result of a call, which had the first events that were not stored.
// It needs d.mu held.
func (d *delivery) record(result *rpcclient.DeliveryError) {
	if len(d.tail) == 0 && result.InDoubt == 0 {
		return
	}
	for at, i := 0, 0; i < result.Delivered+result.InDoubt; at++ {
		if at == len(d.tail) {
			d.tail = append(d.tail, rpcclient.NotStored)
		}
		if d.tail[at] != rpcclient.Stored {
			if outcome := result.Outcome(i); outcome != rpcclient.NotStored {
				d.tail[at] = outcome
			}
			i++
		}
	}
	for len(d.tail) > 0 && d.tail[0] == rpcclient.Stored {
		d.tail = d.tail[1:]
	}
}

func (d *delivery) startTimer() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer == nil && d.retryFor > 0 {
		d.timer = time.AfterFunc(d.retryFor, d.expire)
	}
}

func (d *delivery) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lastErr == nil {
		d.giveUp(fmt.Errorf("gave up after %v with no response", d.retryFor))
	} else {
		d.giveUp(fmt.Errorf("gave up after %v with no progress: %w", d.retryFor, d.lastErr))
	}
}

// stopTimer needs d.mu held.
func (d *delivery) stopTimer() {
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
}

// finish is called after the last call.
func (d *delivery) finish() Progress {
	stored := d.producer.Stats().Stored
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopTimer()
	for _, outcome := range d.tail {
		if outcome == rpcclient.Stored && stored > 0 {
			stored--
		}
	}
	return Progress{Stored: stored, InDoubt: len(d.tail)}
}

// cause drops one call's counts from its error, where they would read as the run's.
func cause(err error) error {
	if failure, ok := errors.AsType[*rpcclient.DeliveryError](err); ok {
		return errors.Join(failure.Unwrap()...)
	}
	return err
}
