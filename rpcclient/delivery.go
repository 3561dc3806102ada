package rpcclient

import (
	"cmp"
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
	for sent := 0; sent < len(events); next = d.router.nextChunk(events[sent:]) {
		if failure := d.sendChunk(ctx, method, next); failure != nil {
			failure.Delivered += sent
			return failure
		}
		sent += len(next.events)
	}
	return nil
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

// sendChunk tries hosts until one has stored the rest of c. Its error counts from the
// start of c.
func (d *delivery) sendChunk(ctx context.Context, method wire.Method, c chunk) *DeliveryError {
	r := d.router
	request := transport.Request{Method: method, Events: c.events, Size: c.encoded, CanMove: d.canMove}
	var (
		progress DeliveryError
		retry    backoff.BackOff
	)
	for attempts := 0; ; {
		progress.Err = r.interruption(ctx)
		hosts := len(r.hosts())
		allowed := cmp.Or(r.maxAttempts, hosts)
		if progress.Err != nil || attempts >= allowed {
			failure := progress // only this copy escapes, so that success allocates nothing
			return &failure
		}
		a, ok := d.walk.Next()
		if !ok {
			retry = r.backOff(ctx, retry)
			d.walk.Rewind()
			continue
		}
		request.GiveUp = time.Time{}
		if deadline, ok := ctx.Deadline(); ok && hosts > 1 && attempts+1 < allowed && d.mustShareDeadline(a.Item) {
			request.GiveUp = deadline.Add(-time.Until(deadline) / 2)
		}

		o := r.try(ctx, a, request, c.size, attempts)
		switch {
		case errors.Is(o.err, transport.ErrMoved):
			d.walk.Retract()
		case o.delivered == len(request.Events):
			d.stayOn(a.Item)
			return nil
		default:
			if !a.Item.retired.Load() { // the hosts that replace it get their attempts
				attempts++
			}
			progress.Delivered += o.delivered
			progress.InDoubt = max(progress.InDoubt-o.delivered, o.inDoubt)
			progress.addHost(o.failureOf(a.Item))
			request.Events, c.size = request.Events[o.delivered:], c.size-sizeOf(request.Events[:o.delivered])
		}
	}
}

// mustShareDeadline reports whether h must leave part of the deadline for another host. A
// healthy host need not, if all the others are known to be down.
func (d *delivery) mustShareDeadline(h *host) bool {
	return d.walk.HasAlternative() || h.stalled() || d.router.selector.Status(h).Down
}

// interruption returns an error if the caller or Close has ended the call.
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
func (r *router) try(ctx context.Context, a attempt, request transport.Request, size, retries int) outcome {
	h := a.Item
	var started time.Time
	if r.hooks.watchAttempts() {
		started = time.Now()
	}
	o := h.send(ctx, request)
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
	case o.err != nil && r.hashHeader != "" && ctx.Err() != nil:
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

// stayOn sends the next chunk to h, which has stored the last.
func (d *delivery) stayOn(h *host) {
	d.walk.Rewind()
	d.walk.Prefer(h)
	if r := d.router; r.sticky && r.current.Load() != h {
		r.current.Store(h)
	}
}
