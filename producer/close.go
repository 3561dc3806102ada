package producer

import (
	"cmp"
	"context"
	"time"

	"example.com/millrace/rpcclient"
)

// Close refuses further events, wakes the senders that wait for space, and
// flushes. If ctx ends first, it cancels the calls in flight and returns an
// [*UnsentError]. With no deadline, it waits as long as the agents are down.
// With two seconds or more, a client of several hosts leaves a hung host in time to try another.
//
// With a spool, Close waits for the disk even after ctx ends. Events that are not
// delivered in time stay in the spool, which is not an error. So a ctx that has
// already ended closes the producer without waiting for the agents.
//
// The client stays open. If a client or a callback has not returned a second
// after ctx ended, Close leaves it running. Further calls return the same result.
func (p *Producer) Close(ctx context.Context) error {
	defer p.passDeadline(ctx)()
	p.refuse(ErrClosed)
	select {
	case <-p.stopped:
	case <-p.delivering.Done():
	case <-ctx.Done():
	}
	var (
		callbacks []func(error)
		outcome   error
	)
	p.closeOnce.Do(func() {
		cause := cmp.Or(context.Cause(p.delivering), ctx.Err())
		p.stopDelivering(ErrClosed)
		select {
		case <-p.stopped:
		case <-time.After(gracePeriod):
		}
		callbacks, outcome, p.closeErr = p.queue.close(p.withFailure(cause))
	})
	p.runCallbacks(callbacks, outcome) // outside closeOnce, since they may call Close
	return cmp.Or(p.openErr, p.closeErr)
}

// A callContext is the context of new calls to the client.
type callContext struct {
	context.Context
	cancel context.CancelFunc
}

func newCallContext(ctx context.Context, cancel context.CancelFunc) *callContext {
	return &callContext{ctx, cancel}
}

// passDeadline gives new calls the deadline of ctx, which the client divides among its
// hosts. The calls in flight have none, so they are cancelled after half of the time,
// and made again. That would only repeat events if there is one host, or too little time
// to tell a hung host from a healthy one.
func (p *Producer) passDeadline(ctx context.Context) (stop func()) {
	const minTimeLeft = 2 * time.Second
	deadline, ok := ctx.Deadline()
	if !ok || time.Until(deadline) < minTimeLeft || !hasSeveralHosts(rpcclient.StatsOf(p.client)) {
		return func() {}
	}
	earlier := p.calls.Swap(newCallContext(context.WithDeadline(p.delivering, deadline)))
	timer := time.AfterFunc(time.Until(deadline)/2, earlier.cancel)
	return func() { timer.Stop() }
}

func hasSeveralHosts(stats rpcclient.Stats) bool {
	return len(stats.Hosts) > 1 || len(stats.Nested) > 0
}
