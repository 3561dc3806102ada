package rpcclient

import (
	"context"
	"errors"
	"time"

	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/internal/rpc/wire"
)

// A sender sends to one host, through a transport or through any RpcClient.
type sender interface {
	send(ctx context.Context, request transport.Request) outcome
	probe(ctx context.Context) error
	// stalled reports whether load balancing should keep calls away.
	stalled() bool
	// drain waits for the calls in flight.
	drain()
	close() error
}

// An outcome is the result of one attempt.
type outcome struct {
	delivered int
	inDoubt   int // events after the delivered ones that may be stored
	err       error
	// notHostFault marks an error that is not the host's fault.
	notHostFault bool
}

type transportSender struct{ transport *transport.Client }

func (s transportSender) send(ctx context.Context, request transport.Request) outcome {
	inDoubt, err := s.transport.Send(ctx, request)
	if err == nil {
		return outcome{delivered: len(request.Events)}
	}
	interrupted := errors.Is(err, transport.ErrGaveUp) || (ctx.Err() != nil && errors.Is(err, ctx.Err()))
	o := outcome{err: err, notHostFault: interrupted && !s.transport.Stalled()}
	if inDoubt {
		o.inDoubt = len(request.Events)
	}
	return o
}

func (s transportSender) probe(ctx context.Context) error {
	_, err := s.transport.Send(ctx, transport.Request{Method: wire.AppendBatch})
	return err
}

func (s transportSender) stalled() bool { return s.transport.Stalled() }
func (s transportSender) drain()        { s.transport.Drain() }

func (s transportSender) close() error {
	s.transport.Close()
	return nil
}

// An adoptedSender is the transport of a child client. Closing it closes that child.
type adoptedSender struct {
	sender
	owner RpcClient
}

func (s adoptedSender) close() error { return s.owner.Close() }

// A clientSender sends through a child's public methods.
type clientSender struct {
	client RpcClient
	stall  *transport.StallDetector
}

func newClientSender(client RpcClient) clientSender {
	return clientSender{client: client, stall: transport.NewStallDetector()}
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
	o.notHostFault = (interrupted && !s.stall.Stalled()) || errors.Is(o.err, ErrTooLarge)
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

// stalled is always false, since a child may be slow by design.
func (clientSender) stalled() bool  { return false }
func (clientSender) drain()         {}
func (s clientSender) close() error { return s.client.Close() }
