package producer

import (
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/rpc/batchsize"
	"example.com/millrace/rpcclient"
)

// The pause after a failed attempt doubles between these, give or take half.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

func newPauses() backoff.BackOff { return pace.Jittered(firstPause, longestPause) }

// A worker delivers one batch at a time. Each finds its own batch size, or the
// successes of the others would keep a bad event from being singled out.
type worker struct {
	*Producer
	limit     *batchsize.Limit
	pauses    backoff.BackOff
	hurry     <-chan struct{} // cuts one pause short, for a prompt try at Close
	hasFailed bool            // since its last success
	sent      int             // records of the batch that have had an attempt
	callbacks []func(error)
	decoder   weakDecoder
}

func newWorker(p *Producer) *worker {
	return &worker{
		Producer: p,
		limit:    batchsize.New(p.batchEvents),
		hurry:    p.refusing,
		pauses:   newPauses(),
	}
}

func (w *worker) run() {
	for b := w.next(); b != nil; b = w.next() {
		w.sent = 0
		for finished := false; !finished && w.calls.Err() == nil; {
			finished = w.attempt(b)
		}
	}
}

// next waits for a batch. It returns nil when the worker is to end.
func (w *worker) next() *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.calls.Err() == nil {
		if b := w.queue.take(); b != nil {
			if w.spool != nil {
				w.spool.feeder.nudged.send()
			}
			return b
		}
		if w.refusal != nil && (w.spool == nil || w.spool.feeder.ended) {
			break
		}
		w.work.Wait()
	}
	w.retire()
	return nil
}

// retire counts a worker out. p.mu is held.
func (p *Producer) retire() {
	if p.workers--; p.workers == 0 {
		close(p.stopped)
	}
}

// attempt makes one call with the first of b's remaining records, and pauses if
// it fails. It reports whether the worker is finished with b.
func (w *worker) attempt(b *batch) (finished bool) {
	start := b.settled
	end := min(start+w.limit.Size(), len(b.records))
	if retried := min(w.sent, end) - start; retried > 0 {
		w.mu.Lock()
		w.stats.Retried += uint64(retried)
		w.mu.Unlock()
	}
	w.sent = max(w.sent, end)

	stored, err := w.call(b.records[start:end])
	if stored > 0 {
		w.limit.Stored()
		w.noteSuccess()
		finished = w.settle(b, stored, nil)
	}
	left := end - start - stored
	if left == 0 || finished || w.calls.Err() != nil {
		return finished
	}

	w.noteFailure(b, err)
	if !w.client.IsActive() {
		w.log.Error("the producer's client is closed; Close will hand back the buffered events, or leave them in the spool")
		w.refuse(errClientClosed)
		w.stopCalls(errClientClosed)
		return false
	}
	if errors.Is(err, rpcclient.ErrRejected) || errors.Is(err, rpcclient.ErrTooLarge) {
		if w.rejected(b, left, err) {
			return w.settle(b, 1, err)
		}
	}
	w.pause()
	return false
}

// call returns how many of the records the client stored, and why not all.
func (w *worker) call(records []record) (stored int, err error) {
	d := w.decoder.get()
	events := d.decode(records)
	if panicked := w.guard("AppendBatch", func() { err = w.client.AppendBatch(w.calls, events) }); panicked != nil {
		err = panicked
	}
	d.reset()

	if err == nil {
		return len(records), nil
	}
	var partial *rpcclient.DeliveryError
	if errors.As(err, &partial) {
		stored = min(max(partial.Delivered, 0), len(records))
	}
	return stored, err
}

// rejected notes that b's next n records were rejected, and reports whether
// OnRejected has taken over the first.
func (w *worker) rejected(b *batch, n int, err error) (givenUp bool) {
	switch w.limit.Rejected(n) {
	case batchsize.Retry:
	case batchsize.Shrunk:
		w.log.Warn("the agent keeps rejecting a batch; trying a smaller one", "events", w.limit.Size())
		w.pauses.Reset()
	case batchsize.Stuck:
		e := new(decoder).detach(nil, b.records[b.settled:][:1])[0]
		w.log.Warn("the agent keeps rejecting one event; its channel is full, or cannot hold the event",
			"bytes", e.Size(), "error", err)
		if onRejected := w.config.OnRejected; onRejected != nil {
			// After a panic nobody is known to have the event, so it stays.
			return w.guard("OnRejected", func() { onRejected(e, err) }) == nil
		}
	}
	return false
}

// settle takes b's next n records out of the buffer, and tells their callbacks
// the outcome. It reports whether the worker is finished with b.
func (w *worker) settle(b *batch, n int, outcome error) (finished bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.handedBack {
		return true
	}
	records := b.records[b.settled:][:n]
	w.callbacks = appendCallbacks(w.callbacks[:0], records)
	cost := 0
	for i := range records {
		cost += records[i].cost
		w.arena.release(records[i].data)
	}
	clear(records)
	if w.spool == nil {
		w.room.freeInBulk(n, cost)
	} else {
		w.spool.commit(b.first+uint64(b.settled), n)
	}
	b.settled, b.err = b.settled+n, nil
	w.stats.Buffered -= n
	w.stats.BufferedBytes -= cost
	if outcome == nil {
		w.stats.Stored += uint64(n)
	} else {
		w.stats.GivenUp += uint64(n)
	}

	if len(w.callbacks) > 0 {
		w.mu.Unlock()
		for _, done := range w.callbacks {
			w.report(done, outcome)
		}
		clear(w.callbacks)
		w.mu.Lock()
		if w.handedBack {
			return true
		}
	}
	b.reported = b.settled
	if finished = b.settled == len(b.records); finished {
		w.queue.finish(b)
	}
	w.wakeFlushes()
	return finished
}

// noteFailure counts and reports a failed attempt. An outage logs one line.
func (w *worker) noteFailure(b *batch, err error) {
	w.mu.Lock()
	b.err = err
	w.stats.Failures++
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
		_ = w.guard("OnError", func() { onError(err) })
	}
}

func (w *worker) noteSuccess() {
	if !w.hasFailed {
		return
	}
	w.hasFailed = false
	w.pauses.Reset()
	w.mu.Lock()
	w.failing--
	isLast := w.failing == 0
	w.mu.Unlock()
	if isLast {
		w.log.Info("the producer is delivering again")
	}
}

func (w *worker) pause() {
	select {
	case <-time.After(w.pauses.NextBackOff()):
	case <-w.calls.Done():
	case <-w.hurry:
		w.hurry = nil
		w.pauses.Reset()
	}
}
