package transport

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"example.com/millrace/internal/rpc/wire"
)

// maxInlineTime is how long a call stays on its caller's goroutine. Until then the
// caller watches its context's deadline but not its cancellation, which would cost
// allocations on every call.
const maxInlineTime = 10 * time.Millisecond

// A worker sends calls on one connection. While it is busy it belongs to one
// goroutine, which is either a caller's or its own.
type worker struct {
	client    *Client
	conn      *conn   // nil until dialled, and after a failure
	calls     []*call // in flight
	arriving  bool    // whether pool.arriving counts it
	openBatch bool    // whether mergeQueue.openBatches counts it
}

// start runs work, which ends by releasing the worker, on a new goroutine.
func (w *worker) start(work func()) {
	go func() {
		defer w.client.recoverPanic(w)
		work()
	}()
}

// callInline sends c on the caller's goroutine and reports whether it succeeded. If
// not, a new goroutine has taken over c and the worker.
func (w *worker) callInline(ctx context.Context, c *call, giveUp time.Time) bool {
	t, now := w.client, time.Now()
	if !w.conn.usable(now) || !w.conn.link.CanResume(len(c.buffer)) || !t.fits(w.conn, c) {
		w.callInBackground(c)
		return false
	}

	w.calls = append(w.calls[:0], c)
	w.begin(w.calls, now)
	deadline, _ := ctx.Deadline()
	if err := w.conn.roundTrip(earliest(now.Add(maxInlineTime), w.conn.deadline, deadline, giveUp)); err != nil {
		w.start(func() { w.resume(err) })
		return false
	}

	_ = w.end(w.calls, nil) // which returns nil
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue.len() > 0 {
		w.start(w.run)
	} else {
		t.pool.release(w)
	}
	return true
}

// resume continues a call that got err on its caller's goroutine.
func (w *worker) resume(err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = w.conn.roundTrip(w.conn.deadline)
	}
	w.finishCalls(w.end(w.calls, err))
	w.run()
}

// callInBackground queues c, so that it is not in doubt until it is written, and
// starts the worker.
func (w *worker) callInBackground(c *call) {
	t := w.client
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		c.finish(ErrClosed)
	} else {
		t.enqueue(c)
	}
	w.start(w.run)
}

// run sends the queue's calls until none is left, and then releases the worker.
func (w *worker) run() {
	for w.next() {
		if w.conn != nil {
			w.finishCalls(w.send(w.calls))
		} else if err := w.connect(); err != nil {
			w.dialFailed(err)
		}
	}
}

// next takes the worker's next calls, or leaves them in the queue if it must connect
// first. It reports false once it has released the worker.
func (w *worker) next() bool {
	t := w.client
	if w.conn != nil && !w.conn.usable(time.Now()) {
		w.disconnect()
	}
	clear(w.calls)
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.openBatch {
		w.openBatch = false
		t.queue.closeBatch()
	}

	working := t.queue.len() > 0 && (w.conn != nil || t.pool.canDial())
	t.pool.setArriving(w, working && w.conn == nil)
	if !working {
		t.pool.release(w)
	} else if w.conn != nil {
		w.calls = t.queue.take(w.calls[:0])
	}
	// Calls that waited to join this worker's batch may not have fitted in it.
	if t.queue.len() > 0 {
		if other := t.pool.takeIdle(); other != nil {
			other.start(other.run)
		}
	}
	return working
}

func (w *worker) disconnect() {
	w.client.mu.Lock()
	defer w.client.mu.Unlock()
	w.client.pool.discard(w.conn)
	w.conn = nil
}

// finishCalls gives the calls in flight their result.
func (w *worker) finishCalls(err error) {
	t := w.client
	t.mu.Lock()
	t.pool.setArriving(w, true) // so that a caller who comes straight back does not dial
	if err == nil {
		w.openBatch = t.queue.stored(len(w.calls))
	}
	t.mu.Unlock()
	_ = splitter{send: w.send, tooLarge: t.shrinkMerges}.resolve(w.calls, err) // the queued calls get their own attempt
	if w.openBatch {
		runtime.Gosched() // lets those callers queue their next events
	}
}

func (t *Client) shrinkMerges(rejected int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.limit.Shrink(rejected)
}

// send sends calls as one request and waits for the response.
func (w *worker) send(calls []*call) error {
	t := w.client
	if w.conn == nil { // it was stale, or the agent ended it with a refusal
		if err := w.connect(); err != nil {
			return err
		}
	}
	if !t.fits(w.conn, calls[0]) {
		limit := t.limitOf(w.conn)
		t.growth.limitTo(limit)
		return &SplitError{Limit: limit}
	}
	w.begin(calls, time.Now())
	return w.end(calls, w.conn.roundTrip(w.conn.deadline))
}

func (w *worker) begin(calls []*call, now time.Time) {
	w.client.stall.Begin(now)
	w.conn.begin(calls, now, w.client.config.RequestTimeout)
}

// end turns the error of a round trip into the result of its calls. It sends them
// again if the handshake asks for that, or if the connection was stale.
func (w *worker) end(calls []*call, err error) error {
	t, c := w.client, w.conn
	timedOut := errors.Is(err, os.ErrDeadlineExceeded)
	silence := t.stall.End(!timedOut)
	t.recordSize(c, calls, err)
	if c.closing {
		w.disconnect()
	}
	switch {
	case err == nil:
		return nil
	case isRejection(err):
		return explainRejection(err)
	case errors.Is(err, wire.ErrRepeat) && !c.repeated:
		c.repeated, c.reused = true, false
		return w.send(calls)
	case timedOut:
		err = &timeoutError{waitingFor: "a response", key: "request-timeout", limit: t.config.RequestTimeout}
	}

	err = t.explain(c, err)
	peerCannotStore := Permanent(err) && !t.verified.Load()
	for _, call := range calls {
		call.inDoubt = call.inDoubt || !peerCannotStore
	}
	t.mu.Lock()
	t.pool.discardBroken(c)
	w.conn = nil
	// If no other connection got a response either, the queued calls would only time
	// out one after another.
	if timedOut && silence >= t.config.RequestTimeout {
		t.queue.failAll(err)
	}
	t.mu.Unlock()

	switch {
	case t.ctx.Err() != nil:
		return ErrClosed
	case timedOut || !c.wasStale():
		return err
	}
	return AfterDoubt(err, w.send(calls))
}

// dialFailed fails the queued calls, so that they do not each dial in turn, unless a
// working connection will take them.
func (w *worker) dialFailed(err error) {
	t := w.client
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pool.lastDialFailure = time.Now()
	if !t.pool.connected() || t.Stalled() {
		t.queue.failAll(err)
	}
}

// earliest returns the first of the times that are not zero.
func earliest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
