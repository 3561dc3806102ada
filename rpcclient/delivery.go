package rpcclient

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/event"
	"example.com/millrace/hostselector"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/orderselector"
)

// A delivery is one call of Append or AppendBatch as it tries the
// hosts. It is reused, so that a call that succeeds allocates nothing.
type delivery struct {
	router  *router
	walk    orderselector.Walk[*host]
	canMove func() bool
	infos   []hostselector.HostInfo
	single  [1]event.Event
	keyed   *keyedDelivery // does the work instead, if the client routes by key

	// For a part of a keyedDelivery: the host that gets its one attempt, and the
	// number of attempts before.
	only            *host
	earlierAttempts int

	progress DeliveryError
}

func newDelivery(r *router) *delivery {
	d := &delivery{router: r}
	if r.hashHeader != "" {
		d.keyed = &keyedDelivery{router: r}
	} else if r.balances {
		d.walk.Avoid = (*host).stalled
		d.canMove = d.walk.HasAlternative
	}
	return d
}

func (d *delivery) run(ctx context.Context, method wire.Method, events []event.Event) error {
	next := d.router.nextChunk(events)
	if err := checkSizes(events, next, d.router.maxEventSize); err != nil {
		return &DeliveryError{Err: err}
	}
	d.router.discover(ctx)
	if d.keyed != nil {
		return d.keyed.run(ctx, method, events)
	}
	d.start()
	if failure := d.sendFrom(ctx, method, events, next); failure != nil {
		return failure
	}
	return nil
}

func (d *delivery) send(ctx context.Context, method wire.Method, events []event.Event) *DeliveryError {
	return d.sendFrom(ctx, method, events, d.router.nextChunk(events))
}

// sendFrom sends the chunks of events in order. next is the first.
func (d *delivery) sendFrom(ctx context.Context, method wire.Method, events []event.Event, next chunk) *DeliveryError {
	d.progress = DeliveryError{}
	for ; len(next.events) > 0; next = d.router.nextChunk(events[d.progress.Delivered:]) {
		if !d.sendChunk(ctx, transport.Request{Method: method, Events: next.events, Size: next.encoded, CanMove: d.canMove}, next.size) {
			return d.failure()
		}
	}
	return nil
}

func (d *delivery) failure() *DeliveryError {
	failure := d.progress
	d.progress = DeliveryError{}
	return &failure
}

// start puts the hosts in order for this call.
func (d *delivery) start() {
	r := d.router
	r.selector.Start(&d.walk)
	switch {
	case r.sticky:
		d.walk.Prefer(r.current.Load())
	case r.balances && r.hostSelector != nil && len(d.walk.Order) > 0:
		d.infos = d.infos[:0]
		for _, h := range d.walk.Order {
			d.infos = append(d.infos, h.info)
		}
		r.hostSelector.OrderHosts(d.infos)
		byInfo := r.members.Load().byInfo
		for i, info := range d.infos {
			d.walk.Order[i] = byInfo[info]
		}
	}
}

// sendChunk tries hosts until one has stored the request's events. If it
// reports false, d.progress says why.
func (d *delivery) sendChunk(ctx context.Context, request transport.Request, size int) bool {
	r := d.router
	var retry backoff.BackOff
	for attempts := 0; !d.interrupted(ctx); {
		hosts := len(r.hosts())
		allowed := r.maxAttempts
		if allowed == 0 {
			allowed = hosts
		}
		if d.only != nil {
			allowed = 1
		}
		if attempts >= allowed {
			return false
		}
		a, ok := d.next()
		if !ok && d.only != nil {
			return false
		}
		if !ok {
			retry = r.backOff(ctx, retry)
			d.walk.Rewind()
			continue
		}
		request.GiveUp = time.Time{}
		if deadline, ok := ctx.Deadline(); ok && hosts > 1 && attempts+1 < allowed && d.mustShareDeadline(a.Item) {
			request.GiveUp = deadline.Add(-time.Until(deadline) / 2)
		}

		o := d.try(ctx, a, request, size, d.earlierAttempts+attempts)
		switch {
		case errors.Is(o.err, transport.ErrMoved):
			d.walk.Retract()
		case o.delivered == len(request.Events):
			d.stored(a.Item, o.delivered)
			return true
		default:
			if !a.Item.retired.Load() { // the hosts that replace it get their attempts
				attempts++
			}
			d.failed(a.Item, o)
			request.Events, size = request.Events[o.delivered:], size-sizeOf(request.Events[:o.delivered])
		}
	}
	return false
}

// next begins an attempt, and reports false if no host is left for one.
func (d *delivery) next() (attempt, bool) {
	if d.only != nil {
		return d.router.selector.Begin(d.only)
	}
	return d.walk.Next()
}

// mustShareDeadline reports whether h must leave part of the deadline for another host. A
// healthy host need not, if all the others are known to be down.
func (d *delivery) mustShareDeadline(h *host) bool {
	return d.walk.HasAlternative() || h.stalled() || d.router.selector.Status(h).Down
}

// interrupted reports whether the caller or Close has ended the call.
func (d *delivery) interrupted(ctx context.Context) bool {
	d.progress.Err = d.router.interruption(ctx)
	return d.progress.Err != nil
}

func (r *router) interruption(ctx context.Context) error {
	if r.ctx.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

func (r *router) backOff(ctx context.Context, retry backoff.BackOff) backoff.BackOff {
	if retry == nil {
		retry = pace.Jittered(100*time.Millisecond, 2*time.Second)
	}
	select {
	case <-time.After(retry.NextBackOff()):
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
	return retry
}

// try makes one attempt, and reports it to the selector, the statistics and the hooks.
func (d *delivery) try(ctx context.Context, a attempt, request transport.Request, size, retries int) outcome {
	r, h := d.router, a.Item
	var started time.Time
	if r.hooks.watchAttempts() {
		started = time.Now()
	}
	o := h.sender.send(ctx, request)
	if errors.Is(o.err, transport.ErrMoved) {
		a.Cancel()
		return o
	}

	stored := size
	if o.err != nil {
		h.failures.Add(1)
		stored = sizeOf(request.Events[:o.delivered])
	}
	h.calls.Add(1)
	h.events.Add(uint64(o.delivered))
	h.bytes.Add(uint64(stored))
	switch {
	case o.notHostFault:
		a.Cancel()
	case o.err != nil && d.only != nil && ctx.Err() != nil:
		// A full agent is slow to refuse, and keeps its keys however short the deadline.
		a.Cancel()
		r.checkSilentHost(h)
	default:
		r.recordResult(a, o.err)
	}
	if r.hooks.watchAttempts() {
		r.reportAttempt(ctx, Attempt{
			Host: h.info, Events: len(request.Events), Bytes: size, Err: o.err, InDoubt: o.inDoubt, Retries: retries, Start: started,
		})
	}
	return o
}

// stored records that h stored the rest of a chunk, and sends the next one there.
func (d *delivery) stored(h *host, count int) {
	d.progress = DeliveryError{Delivered: d.progress.Delivered + count}
	d.walk.Rewind()
	d.walk.Prefer(h)
	if r := d.router; r.sticky && r.current.Load() != h {
		r.current.Store(h)
	}
}

func (d *delivery) failed(h *host, o outcome) {
	p := &d.progress
	p.Delivered += o.delivered
	p.InDoubt = max(p.InDoubt-o.delivered, o.inDoubt)
	failure := &HostError{Host: h.info, Err: o.err}
	if o.inDoubt > 0 {
		failure.causeOfDoubt = o.err
	}
	p.addHost(failure)
}
