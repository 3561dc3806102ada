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

// A writer lends one producer to a channel's sources. Puts that are waiting
// travel together.
type writer struct {
	producer *producer
	topic    *topic
	puts     chan *put
	stopped  chan struct{}

	// refused has the events that a broker has lately refused, by their hash. The
	// agent halves a batch to find such an event, and each try would otherwise
	// store its neighbours again.
	refused      map[uint64]error
	refusedUntil time.Time
	seed         maphash.Seed
	// refusals counts the events that the cluster has refused since it last took a record.
	refusals int
}

// maxRefusals is how many events in a row the cluster may refuse before a setting is
// blamed, and they stay with their sources.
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
		if p.pending[i], err = w.producer.address(&events[i], w.topic); err != nil {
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

// run serves puts until ctx ends, and reports how each try went. Between puts it
// watches the cluster, unless that is watched already.
func (w *writer) run(ctx context.Context, report func(error), watched func() bool) {
	defer close(w.stopped)
	defer w.producer.disconnect()
	tick := time.NewTicker(2 * checkInterval)
	defer tick.Stop()
	var state error
	for {
		select {
		case first := <-w.puts:
			state = w.serve(ctx, w.gather(first))
		case <-tick.C:
			if _, unusable := errors.AsType[*unusableError](state); unusable || state == nil && !watched() {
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

func (w *writer) gather(first *put) []*put {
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

// serve answers each of puts. Its error is one that no event is to blame for.
func (w *writer) serve(ctx context.Context, puts []*put) error {
	failure := w.producer.guard(func() error { return w.write(ctx, puts) })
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
			// The agent halves a batch until the event is alone, which counts once.
			if len(p.pending) == 1 {
				w.refusals++
			}
			p.outcome <- neverFits(refusal)
		}
	}
	return state
}

func (p *put) anySent() bool {
	return slices.ContainsFunc(p.pending, func(c pendingRecord) bool { return c.sent })
}

func (w *writer) write(ctx context.Context, puts []*put) error {
	var accepted []*put
	for _, p := range puts {
		if err := w.producer.checkTargets(ctx, p.pending); err != nil {
			return err
		}
		w.recall(p.pending)
		if firstRefusal(p.pending) == nil {
			accepted = append(accepted, p)
		}
	}
	all := merge(accepted)
	if err := w.producer.deliver(ctx, all); err != nil {
		return err
	}
	w.remember(all)
	return nil
}

// merge returns the records of puts in one slice, which they then share.
func merge(puts []*put) []pendingRecord {
	if len(puts) == 1 {
		return puts[0].pending
	}
	var all []pendingRecord
	for _, p := range puts {
		all = append(all, p.pending...)
	}
	rest := all
	for _, p := range puts {
		p.pending, rest = rest[:len(p.pending)], rest[len(p.pending):]
	}
	return all
}

func firstRefusal(pending []pendingRecord) error {
	if i := slices.IndexFunc(pending, func(c pendingRecord) bool { return c.refusal != nil }); i >= 0 {
		return pending[i].refusal
	}
	return nil
}

func (w *writer) remember(pending []pendingRecord) {
	for i := range pending {
		if c := &pending[i]; c.refusal != nil {
			if len(w.refused) == 0 {
				w.refusedUntil = time.Now().Add(limitFor)
			}
			w.refused[w.hash(c)] = c.refusal
		}
	}
}

func (w *writer) recall(pending []pendingRecord) {
	if len(w.refused) == 0 {
		return
	}
	if time.Now().After(w.refusedUntil) {
		clear(w.refused)
	}
	for i := range pending {
		if c := &pending[i]; c.refusal == nil {
			c.refusal = w.refused[w.hash(c)]
		}
	}
}

// hash leaves out the headers that an interceptor may set anew when a sender retries.
func (w *writer) hash(c *pendingRecord) uint64 {
	_, keyed := c.event.Headers.Get(headerKey)
	return maphash.Comparable(w.seed, struct {
		body  uint64
		size  int
		keyed bool
	}{maphash.Bytes(w.seed, c.event.Body), c.size, keyed})
}
