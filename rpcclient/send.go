package rpcclient

import (
	"context"
	"errors"
	"math"
	"time"

	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/internal/rpc/wire"
)

// An outcome is the result of one attempt.
type outcome struct {
	delivered int
	inDoubt   int // events after the delivered ones that may be stored
	err       error
	// notHostFault marks an error that is not the host's fault.
	notHostFault bool
}

// failureOf describes a failed attempt on h.
func (o outcome) failureOf(h *host) *HostError {
	failure := &HostError{Host: h.info, Err: o.err}
	if o.inDoubt > 0 {
		failure.causeOfDoubt = o.err
	}
	return failure
}

// send makes one attempt, through the host's transport if it has one.
func (h *host) send(ctx context.Context, request transport.Request) outcome {
	if h.transport == nil {
		return h.sendToChild(ctx, request)
	}
	return h.sendToAgent(ctx, request)
}

// sendToAgent makes as many calls as the agent's limits require, in order.
func (h *host) sendToAgent(ctx context.Context, request transport.Request) (o outcome) {
	events, limit := request.Events, h.transport.CallSize()
	ceiling := wire.CallSize{Events: math.MaxInt, Bytes: math.MaxInt} // lowered by each call that is too large
	for {
		if o.delivered > 0 || !limit.Allows(wire.CallSize{Events: len(request.Events), Bytes: request.Size}) {
			part := chunkWithin(events[o.delivered:], limit)
			request.Events, request.Size = part.events, part.encoded
		}
		n := len(request.Events)
		inDoubt, err := h.transport.Send(ctx, request)
		if inDoubt {
			o.inDoubt = max(o.inDoubt, n)
		}
		if err == nil {
			o.delivered, o.inDoubt = o.delivered+n, max(o.inDoubt-n, 0)
			if o.delivered == len(events) {
				return o
			}
			limit, request.CanMove = h.transport.CallSize().Min(ceiling), nil
			continue
		}

		var split *transport.SplitError
		switch {
		case errors.As(err, &split):
			limit = limit.Min(split.Limit)
		case n > 1 && errors.Is(err, ErrNeverFits):
			ceiling = ceiling.Min(sizeAfterRefusal(n, err))
			limit = limit.Min(ceiling)
		default:
			interrupted := errors.Is(err, transport.ErrGaveUp) || (ctx.Err() != nil && errors.Is(err, ctx.Err()))
			o.err, o.notHostFault = err, (interrupted && !h.transport.Stalled()) || errors.Is(err, ErrNeverFits)
			if errors.Is(err, transport.ErrMoved) && (o.delivered > 0 || o.inDoubt > 0) {
				o.err, o.notHostFault = errHostRemoved, true // ErrMoved would say that nothing was written
			}
			return o
		}
	}
}

var errHostRemoved = errors.New("the host was removed during the call")

// sizeAfterRefusal returns the size to try after a call of n events that never fits.
func sizeAfterRefusal(n int, err error) wire.CallSize {
	size := wire.CallSize{Events: n / 2, Bytes: math.MaxInt}
	var rejection *wire.RejectedError
	if errors.As(err, &rejection) && rejection.HasLimit() {
		return size.Min(rejection.Limit)
	}
	return size
}

// sendToChild uses the child's public methods.
func (h *host) sendToChild(ctx context.Context, request transport.Request) outcome {
	attemptCtx := ctx
	if !request.GiveUp.IsZero() {
		var cancel context.CancelFunc
		attemptCtx, cancel = context.WithDeadline(ctx, request.GiveUp)
		defer cancel()
	}
	var o outcome
	h.childStall.Begin(time.Now())
	if request.Method == wire.Append {
		o.err = h.child.Append(attemptCtx, request.Events[0])
	} else {
		o.err = h.child.AppendBatch(attemptCtx, request.Events)
	}
	interrupted := o.err != nil && attemptCtx.Err() != nil
	o.notHostFault = (interrupted && !h.childStall.Stalled()) || errors.Is(o.err, ErrTooLarge) || NeverFits(o.err)
	h.childStall.End(!interrupted)

	if o.err == nil {
		o.delivered = len(request.Events)
		return o
	}
	var partial *DeliveryError
	if errors.As(o.err, &partial) {
		o.delivered = min(max(partial.Delivered, 0), len(request.Events))
		o.inDoubt = min(max(partial.InDoubt, 0), len(request.Events)-o.delivered)
	}
	return o
}

func (h *host) probe(ctx context.Context) error {
	if h.transport != nil {
		_, err := h.transport.Send(ctx, transport.Request{Method: wire.AppendBatch})
		return err
	}
	prober, ok := h.child.(Prober)
	if !ok {
		return errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	return prober.Probe(ctx)
}

// batchSize returns the most events that go in one call now. send splits more.
func (h *host) batchSize() int {
	if h.transport == nil {
		return NextBatchSize(h.child)
	}
	return h.transport.CallSize().Events
}
