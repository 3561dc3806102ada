package producer

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/rpc/batchsize"
	"example.com/millrace/rpcclient"
)

func newBackoff() backoff.BackOff { return pace.Jittered(50*time.Millisecond, 2*time.Second) }

// A worker delivers one batch at a time. Each has its own limit on batch size, or
// the successes of the others would keep it from isolating a bad event.
type worker struct {
	*Producer
	id         int
	limit      *batchsize.Limit
	retry      backoff.BackOff
	closing    <-chan struct{} // ends one backoff early, so that Close gets a prompt attempt
	hasFailed  bool            // since its last success
	keptInARow int             // oversized events since then
	callbacks  []func(error)
	decoder    weakDecoder
}

func newWorker(p *Producer, id int) *worker {
	return &worker{Producer: p, id: id, limit: batchsize.New(p.batchEvents), retry: newBackoff(), closing: p.accepting.Done()}
}

func (w *worker) run() {
	for w.delivering.Err() == nil {
		b := w.queue.take(rpcclient.NextBatchSize(w.client))
		if b == nil {
			return
		}
		w.deliver(b)
	}
}

// deliver returns when no event of b is left, or when delivery stops.
func (w *worker) deliver(b *batch) {
	attempted := 0 // how many of the pending events have been sent before
	for left := len(b.pending()); left > 0 && w.delivering.Err() == nil; {
		n := w.countSendable(b.pending()[:min(w.limit.SizeUpTo(left), left)])
		w.retried.Add(uint64(min(attempted, n)))
		var removed int
		if n == 0 {
			err := w.errOverLimit(b)
			w.recordFailure(err)
			removed = w.removeOversized(b, err)
		} else {
			removed = w.attempt(b, n)
		}
		attempted = max(max(attempted, n)-removed, 0)
		left -= removed
	}
}

// attempt sends the first n pending events of b, and backs off if that fails. It
// returns how many were stored or given up.
func (w *worker) attempt(b *batch, n int) (removed int) {
	ctx := w.calls.Load()
	stored, err := w.call(ctx.Context, b, n)
	if stored > 0 {
		w.limit.Stored()
		w.recordSuccess()
		w.remove(b, stored, nil)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		<-w.delivering.Done() // it is the deadline of Close
	}
	if stored == n || ctx.Err() != nil {
		return stored
	}

	w.recordFailure(err)
	if !w.client.IsActive() {
		w.log.Error("the producer's client is closed; Close will return the buffered events, or leave them in the spool")
		w.refuse(errClientClosed)
		w.stopDelivering(errClientClosed)
		return stored
	}
	if w.blamesFirst(n-stored, err) {
		w.log.Warn("the agent rejects an event even when it is sent alone", "bytes", b.copyOfFirst().Size(), "error", err)
		if rpcclient.NeverFits(err) {
			return stored + w.removeOversized(b, err)
		}
		if w.giveUp(b, err) {
			return stored + 1
		}
	}
	w.backOff()
	return stored
}

// call sends the first n pending events of b. It returns how many the client stored, which
// are then the first, and its error.
func (w *worker) call(ctx context.Context, b *batch, n int) (stored int, err error) {
	d := w.decoder.get()
	events := d.decode(b.pending()[:n])
	panicErr := w.catchPanic("AppendBatch", func() { err = w.client.AppendBatch(ctx, events) })
	d.reset()

	switch {
	case panicErr != nil:
		return 0, panicErr
	case err == nil:
		return n, nil
	}
	var partial *rpcclient.DeliveryError
	switch {
	case !errors.As(err, &partial):
		return 0, err
	case len(partial.Outcomes) == n:
		return w.queue.moveStoredFirst(b, partial.Outcomes), err
	default:
		return min(max(partial.Delivered, 0), n), err
	}
}

// blamesFirst reports whether err, the failure of n events, shows that the first of them
// cannot be stored. Until then it makes batches smaller, if their size may be the cause.
func (w *worker) blamesFirst(n int, err error) bool {
	if rpcclient.NeverFits(err) {
		return true
	}
	rejected := errors.Is(err, rpcclient.ErrRejected) || errors.Is(err, rpcclient.ErrTooLarge)
	if !rejected || errors.Is(err, rpcclient.ErrForbidden) {
		return false
	}
	verdict := w.limit.Rejected(n)
	if verdict == batchsize.Shrunk {
		w.log.Warn("the agent keeps rejecting a batch; trying a smaller one", "events", w.limit.Size())
		w.retry.Reset()
	}
	return verdict == batchsize.Stuck && !errors.Is(err, rpcclient.ErrBusy)
}

// giveUp removes the first pending event of b, and reports true, if [Config.OnRejected]
// takes it. After a panic the program may not have saved the event, so it stays.
func (w *worker) giveUp(b *batch, err error) bool {
	onRejected := w.config.OnRejected
	if onRejected == nil || w.catchPanic("OnRejected", func() { onRejected(b.copyOfFirst(), err) }) != nil {
		return false
	}
	w.remove(b, 1, err)
	return true
}

// remove takes the first n pending events of b out of the queue, and gives their
// callbacks the outcome.
func (w *worker) remove(b *batch, n int, outcome error) {
	w.mu.Lock()
	w.lastErrs[w.id] = nil
	w.mu.Unlock()

	for n > 0 {
		first, count := b.firstPending(), b.consecutive(n)
		w.callbacks = appendCallbacks(w.callbacks[:0], b.pending()[:count])
		removed := w.queue.remove(b, count, outcome == nil)
		if !removed { // Close has taken the events, and calls their callbacks
			return
		}
		w.finish(first, count, w.callbacks, outcome)
		clear(w.callbacks)
		n -= count
	}
}

// recordFailure counts and reports a failed attempt. An outage logs one line.
func (w *worker) recordFailure(err error) {
	w.failures.Add(1)
	w.mu.Lock()
	w.lastErrs[w.id] = err
	isFirst := w.failing == 0
	if !w.hasFailed {
		w.hasFailed = true
		w.failing++
	}
	w.mu.Unlock()

	if isFirst {
		w.log.Warn("the producer cannot deliver, and will keep trying", "error", err)
	}
	if onError := w.config.OnError; onError != nil {
		_ = w.catchPanic("OnError", func() { onError(err) })
	}
}

func (w *worker) recordSuccess() {
	if !w.hasFailed {
		return
	}
	w.hasFailed, w.keptInARow = false, 0
	w.retry.Reset()
	w.mu.Lock()
	w.failing--
	isLast := w.failing == 0
	w.mu.Unlock()
	if isLast {
		w.log.Info("the producer is delivering again")
	}
}

func (w *worker) backOff() {
	select {
	case <-time.After(w.retry.NextBackOff()):
	case <-w.delivering.Done():
	case <-w.closing:
		w.closing = nil
		w.retry.Reset()
	}
}
