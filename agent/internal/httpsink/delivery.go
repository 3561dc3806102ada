package httpsink

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

const (
	// firstBusyPause doubles while the destination is too busy to accept any event.
	firstBusyPause = 100 * time.Millisecond
	// busyTimeout is how long that may last before the sink fails, so that its group tries another.
	busyTimeout = 3 * time.Second
)

// A delivery sends one batch, in as many requests as that takes, one after another.
type delivery struct {
	sink  *Sink
	batch *component.Batch
	// At a stop, waitCtx ends at once and requestCtx a little later.
	waitCtx, requestCtx context.Context

	pending  []event.Event   // in order
	accepted [][]event.Event // by the destination
	empty    []event.Event

	search      search
	busyBackoff *backoff.ExponentialBackOff // nil until the destination is too busy for an event
}

func (s *Sink) newDelivery(batch *component.Batch) *delivery {
	accepted, pending := s.stored.Take(batch.Events)
	d := &delivery{sink: s, batch: batch, pending: pending, search: search{window: len(pending)}}
	if len(accepted) > 0 {
		d.accepted = append(d.accepted, accepted)
	}
	return d
}

func (d *delivery) run(ctx context.Context) error {
	requestCtx, cancel := component.Outlive(ctx, inFlightGrace)
	defer cancel()
	d.waitCtx, d.requestCtx = ctx, requestCtx
	events := len(d.pending)
	for len(d.pending) > 0 {
		if err := d.step(); err != nil {
			// The agent rolls back every batch in flight, and may write the others again first.
			d.sink.stored.Add(slices.Concat(d.accepted...), d.sink.maxInFlight*d.sink.batchSize)
			return err
		}
	}
	d.sink.stored.Delivered(events)
	d.reportEmpty()
	return nil
}

// step sends one request, and acts on its result.
func (d *delivery) step() error {
	r := requestPool.Get().(*request)
	defer r.release()
	if err := d.build(r, min(d.search.window, d.sink.batchSize)); err != nil || r.events == 0 {
		return err
	}
	result := d.send(r)
	switch {
	case result.Outcome == Failed:
		return result.Err
	case result.Outcome == Accepted:
		d.search.accepted(r.events)
		return d.handleItems(r.events, result.Items)
	case result.Outcome == Discarded:
		for _, e := range d.take(r.events) {
			d.refuse(e, result.Err, false)
		}
		d.search.found()
	case r.events == 1:
		d.refuse(d.take(1)[0], result.Err, true)
		d.search.found()
	case result.Outcome == TooLarge:
		d.sink.sizeLimit.Store(&sizeLimit{bytes: min(r.size/2, d.sink.maxRequestBytes()), until: time.Now().Add(sizeLimitAge)})
	default:
		d.search.narrow(r.events, result.BadPosition)
	}
	return nil
}

func (d *delivery) take(n int) []event.Event {
	events := d.pending[:n]
	d.pending = d.pending[n:]
	return events
}

// handleItems acts on an accepted request of n events. items are those that were not accepted.
func (d *delivery) handleItems(n int, items []Item) error {
	sent := d.take(n)
	var (
		busy             []event.Event
		busyErr, failure error
	)
	next := 0
	for _, item := range items {
		d.accept(sent[next:item.Index])
		next = item.Index + 1
		switch item.Outcome {
		case Busy:
			busy, busyErr = append(busy, sent[item.Index]), item.Err
		case Refused:
			d.refuse(sent[item.Index], item.Err, true)
		default:
			failure = cmp.Or(failure, item.Err)
		}
	}
	d.accept(sent[next:])
	if len(busy) < n {
		d.busyBackoff = nil
	}
	if failure != nil || len(busy) == 0 {
		return failure
	}
	d.pending = slices.Concat(busy, d.pending)
	if !d.waitWhileBusy() {
		return busyErr
	}
	return nil
}

// waitWhileBusy pauses, and reports whether to try again.
func (d *delivery) waitWhileBusy() bool {
	if d.busyBackoff == nil {
		d.busyBackoff = pace.Exact(firstBusyPause, busyTimeout)
		d.busyBackoff.MaxElapsedTime = busyTimeout
	}
	pause := d.busyBackoff.NextBackOff()
	return pause != backoff.Stop && pace.Sleep(d.requestCtx, pause)
}

func (d *delivery) accept(events []event.Event) {
	if len(events) > 0 {
		d.accepted = append(d.accepted, events)
		d.sink.refusing.Store(false)
	}
}

func (d *delivery) refuse(e event.Event, reason error, byDestination bool) {
	if byDestination {
		d.sink.refusing.Store(true)
	}
	d.batch.Refuse(component.Refusal{Event: e, Err: reason, ByDestination: byDestination})
}

func (d *delivery) reportEmpty() {
	switch {
	case len(d.empty) == 0:
	case len(d.accepted) == 0 && d.sink.refusing.Load():
		// The agent would treat a skipped event as proof that the destination accepts others.
		for _, e := range d.empty {
			d.refuse(e, ErrEmptyBody, true)
		}
	default:
		d.sink.empty.Add(int64(len(d.empty)))
		d.sink.health.ReportLoss(component.Loss{Reason: "empty_body", Events: int64(len(d.empty))}, "an event with an empty body was not posted")
	}
}
