package kafka

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// A writer shares one producer among a channel's sources, and sends concurrent puts
// together.
type writer struct {
	producer *producer
	topic    *topic
	puts     chan *put
	stopped  chan struct{}

	// refused holds the errors of recently rejected events, by hash. The agent halves a
	// batch to isolate such an event, and without this cache each attempt would store the
	// other events again.
	refused      map[uint64]error
	refusedUntil time.Time
	seed         maphash.Seed
	// refusals counts the events that the cluster has rejected since it last accepted one.
	refusals int
}

// maxRefusals is how many events in a row the cluster may reject before the writer assumes a
// wrong setting. Puts then fail, so that events stay with their sources and are not
// dead-lettered.
const maxRefusals = 100

type put struct {
	pending []pendingRecord
	outcome chan error
}

func newWriter(p *producer, name string) *writer {
	return &writer{
		producer: p, topic: &topic{name: name, configured: true},
		puts: make(chan *put), stopped: make(chan struct{}), refused: map[uint64]error{}, seed: maphash.MakeSeed(),
	}
}

func neverFits(cause error) error { return fmt.Errorf("%w: %w", component.ErrNeverFits, cause) }

func (w *writer) put(ctx context.Context, events []event.Event) error {
	p := &put{pending: make([]pendingRecord, len(events)), outcome: make(chan error, 1)}
	for i := range events {
		var err error
		if p.pending[i], err = w.producer.newRecord(&events[i], w.topic); err != nil {
			return neverFits(err)
		}
	}
	select {
	case w.puts <- p:
	case <-w.stopped:
		return component.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-p.outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run serves puts until ctx ends, and calls report with the result of each attempt. While
// idle it checks that the cluster is reachable, unless readerActive says that the reader
// does.
func (w *writer) run(ctx context.Context, report func(error), readerActive func() bool) {
	defer close(w.stopped)
	defer w.producer.disconnect()
	tick := time.NewTicker(2 * checkInterval)
	defer tick.Stop()
	var state error
	for {
		select {
		case first := <-w.puts:
			state = w.serve(ctx, w.collectPuts(first))
		case <-tick.C:
			if _, unusable := errors.AsType[*noBrokerError](state); unusable || state == nil && !readerActive() {
				state = w.producer.connect(ctx)
				if state == nil {
					state = w.producer.client.checkReachable(ctx)
				}
			}
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
		report(state)
	}
}

func (w *writer) collectPuts(first *put) []*put {
	puts := []*put{first}
	for {
		select {
		case next := <-w.puts:
			puts = append(puts, next)
		default:
			return puts
		}
	}
}

// serve writes puts and sends each its result. It returns only errors that are not caused by
// a particular event.
func (w *writer) serve(ctx context.Context, puts []*put) error {
	failure := w.producer.callRecovering(func() error { return w.write(ctx, puts) })
	if failure != nil && ctx.Err() != nil {
		failure = component.ErrClosed
	}
	if slices.ContainsFunc(puts, (*put).anySent) {
		w.refusals = 0
	}
	state := failure
	for _, p := range puts {
		refusal := firstRefusal(p.pending)
		switch {
		case failure != nil || refusal == nil:
			p.outcome <- failure
		case w.refusals >= maxRefusals:
			state = fmt.Errorf("the cluster has refused %d events in a row: %w", maxRefusals, refusal)
			clear(w.refused) // so that a corrected setting is noticed
			p.outcome <- state
		default:
			// The agent halves a batch until the rejected event is alone. Count it only
			// then.
			if len(p.pending) == 1 {
				w.refusals++
			}
			p.outcome <- neverFits(refusal)
		}
	}
	return state
}

func (p *put) anySent() bool {
	return slices.ContainsFunc(p.pending, func(rec pendingRecord) bool { return rec.sent })
}

func (w *writer) write(ctx context.Context, puts []*put) error {
	var accepted [][]pendingRecord
	for _, p := range puts {
		if err := w.producer.checkTargets(ctx, p.pending); err != nil {
			return err
		}
		w.applyKnownRefusals(p.pending)
		if firstRefusal(p.pending) == nil {
			accepted = append(accepted, p.pending)
		}
	}
	if err := w.producer.deliver(ctx, accepted...); err != nil {
		return err
	}
	for _, pending := range accepted {
		w.remember(pending)
	}
	return nil
}

func firstRefusal(pending []pendingRecord) error {
	if i := slices.IndexFunc(pending, func(rec pendingRecord) bool { return rec.refusal != nil }); i >= 0 {
		return pending[i].refusal
	}
	return nil
}

func (w *writer) remember(pending []pendingRecord) {
	for i := range pending {
		if rec := &pending[i]; rec.refusal != nil {
			if len(w.refused) == 0 {
				w.refusedUntil = time.Now().Add(limitTTL)
			}
			w.refused[w.hash(rec)] = rec.refusal
		}
	}
}

func (w *writer) applyKnownRefusals(pending []pendingRecord) {
	if len(w.refused) == 0 {
		return
	}
	if time.Now().After(w.refusedUntil) {
		clear(w.refused)
	}
	for i := range pending {
		if rec := &pending[i]; rec.refusal == nil {
			rec.refusal = w.refused[w.hash(rec)]
		}
	}
}

// hash identifies an event. It ignores header values, which an interceptor may change when a
// sender retries.
func (w *writer) hash(rec *pendingRecord) uint64 {
	_, keyed := rec.event.Headers.Get(headerKey)
	return maphash.Comparable(w.seed, struct {
		body  uint64
		size  int
		keyed bool
	}{maphash.Bytes(w.seed, rec.event.Body), rec.size, keyed})
}
