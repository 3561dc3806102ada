package rpcclient

import (
	"context"
	"errors"
	"math"
	"time"

	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/internal/rpc/wire"
)

// A sender sends to one host, through a transport or through any RpcClient.
type sender interface {
	send(ctx context.Context, request transport.Request) outcome
	probe(ctx context.Context) error
	// batchSize returns the most events that go in one call now. send splits more.
	batchSize() int
}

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

type transportSender struct{ transport *transport.Client }

// send makes as many calls as the agent's limits require, in order.
func (s transportSender) send(ctx context.Context, request transport.Request) (o outcome) {
	events, limit := request.Events, s.transport.CallSize()
	ceiling := wire.CallSize{Events: math.MaxInt, Bytes: math.MaxInt} // lowered by each call that is too large
	for {
		if o.delivered > 0 || !limit.Allows(wire.CallSize{Events: len(request.Events), Bytes: request.Size}) {
			part := chunkWithin(events[o.delivered:], limit)
			request.Events, request.Size = part.events, part.encoded
		}
		n := len(request.Events)
		inDoubt, err := s.transport.Send(ctx, request)
		if inDoubt {
			o.inDoubt = max(o.inDoubt, n)
		}
		if err == nil {
			o.delivered, o.inDoubt = o.delivered+n, max(o.inDoubt-n, 0)
			if o.delivered == len(events) {
				return o
			}
			limit, request.CanMove = s.transport.CallSize().Min(ceiling), nil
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
			o.err, o.notHostFault = err, (interrupted && !s.transport.Stalled()) || errors.Is(err, ErrNeverFits)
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

func (s transportSender) batchSize() int { return s.transport.CallSize().Events }

func (s transportSender) probe(ctx context.Context) error {
	_, err := s.transport.Send(ctx, transport.Request{Method: wire.AppendBatch})
	return err
}

// A clientSender sends through a child's public methods.
type clientSender struct {
	client RpcClient
	stall  *transport.StallDetector
}

func (s clientSender) send(ctx context.Context, request transport.Request) outcome {
	attemptCtx := ctx
	if !request.GiveUp.IsZero() {
		var cancel context.CancelFunc
		attemptCtx, cancel = context.WithDeadline(ctx, request.GiveUp)
		defer cancel()
	}
	var o outcome
	s.stall.Begin(time.Now())
	if request.Method == wire.Append {
		o.err = s.client.Append(attemptCtx, request.Events[0])
	} else {
		o.err = s.client.AppendBatch(attemptCtx, request.Events)
	}
	interrupted := o.err != nil && attemptCtx.Err() != nil
	o.notHostFault = (interrupted && !s.stall.Stalled()) || errors.Is(o.err, ErrTooLarge) || NeverFits(o.err)
	s.stall.End(!interrupted)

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

func (s clientSender) probe(ctx context.Context) error {
	prober, ok := s.client.(Prober)
	if !ok {
		return errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	return prober.Probe(ctx)
}

func (s clientSender) batchSize() int { return NextBatchSize(s.client) }
