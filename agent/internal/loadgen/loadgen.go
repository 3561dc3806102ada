// Package loadgen sends synthetic events as fast as a client takes them, and measures
// the rate and the latency.
package loadgen

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

const (
	maxBatch   = 1_000_000
	maxCallers = 100_000
	maxHeaders = 4096

	// failurePause keeps a caller from spinning on an agent that is down.
	failurePause = 10 * time.Millisecond
)

// A Load is the shape of a run.
type Load struct {
	Batch    int  // events in a call; 1 calls Append
	Callers  int  // goroutines
	Size     int  // bytes in a body
	Headers  int  // on each event
	Text     bool // bodies like log lines, rather than random letters
	Duration time.Duration

	// Producer sends each event through a producer, which logs to Logger. The
	// latency is then that of a sample of its Send calls.
	Producer bool
	Logger   *slog.Logger
}

// Validate reports the fields that are out of range, for a client that takes
// events of up to maxEventSize.
func (l Load) Validate(maxEventSize int) error {
	within := func(name string, value, low, high int) error {
		if value < low || value > high {
			return fmt.Errorf("%s is %d: want %d to %d", name, value, low, high)
		}
		return nil
	}
	errs := []error{within("batch", l.Batch, 1, maxBatch), within("callers", l.Callers, 1, maxCallers)}
	if err := within("headers", l.Headers, 0, maxHeaders); err != nil {
		errs = append(errs, err)
	} else if err := within("size", l.Size, 0, maxEventSize-(event.Event{Headers: l.headers()}).Size()); err != nil {
		errs = append(errs, fmt.Errorf("%w, because the body and headers together must fit in %s", err, rpcclient.KeyMaxEventSize))
	}
	if l.Duration <= 0 {
		errs = append(errs, fmt.Errorf("duration is %v: want more than 0", l.Duration))
	}
	return errors.Join(errs...)
}

// A Result is what a run measured.
type Result struct {
	Events     int64 // acknowledged
	Elapsed    time.Duration
	Latency    Histogram // of calls that succeeded
	Errors     int64     // calls that failed
	FirstError error
}

// Run sends until l.Duration has passed, stop has ended or a call has failed
// permanently. Calls in flight then finish, unless abort ends, so that every event that
// the agent stored is counted. The error is that of an agent which cannot be reached at
// the start. l must be valid.
func (l Load) Run(stop, abort context.Context, client rpcclient.RpcClient) (*Result, error) {
	if prober, ok := client.(rpcclient.Prober); ok {
		if err := prober.Probe(stop); err != nil {
			return nil, fmt.Errorf("cannot start: %w", err)
		}
	}
	r := &run{Load: l, pool: l.Events(), result: new(Result)}
	defer context.AfterFunc(stop, func() { r.stopped.Store(true) })()

	r.start = time.Now()
	if l.Producer {
		r.produce(abort, client)
	} else {
		r.runCallers(func(first int) { r.call(abort, client, first) })
	}
	r.result.Elapsed = time.Since(r.start)
	return r.result, nil
}

type run struct {
	Load
	pool    []event.Event
	start   time.Time
	stopped atomic.Bool

	mu     sync.Mutex // guards result, except its Latency
	result *Result
}

// runCallers runs the callers and waits for them. Each starts at a different batch of the pool.
func (r *run) runCallers(caller func(first int)) {
	var callers sync.WaitGroup
	batches := len(r.pool) / r.Batch
	for i := range r.Callers {
		callers.Go(func() { caller(i * batches / r.Callers * r.Batch) })
	}
	callers.Wait()
}

// call reads the clock once a call: the end of one is the start of the next.
func (r *run) call(ctx context.Context, client rpcclient.RpcClient, next int) {
	var stored int64
	for began := time.Since(r.start); began < r.Duration && !r.stopped.Load(); {
		var err error
		if r.Batch == 1 {
			err = client.Append(ctx, r.pool[next])
		} else {
			err = client.AppendBatch(ctx, r.pool[next:next+r.Batch])
		}
		next += r.Batch
		if next == len(r.pool) {
			next = 0
		}
		if err != nil {
			r.fail(err)
			time.Sleep(failurePause)
			began = time.Since(r.start)
			continue
		}
		ended := time.Since(r.start)
		r.result.Latency.Record(ended - began)
		stored, began = stored+int64(r.Batch), ended
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Events += stored
}

// fail counts a failed call, and those of its events that were stored.
func (r *run) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Errors++
	if r.result.FirstError == nil {
		r.result.FirstError = err
	}
	if failure, ok := errors.AsType[*rpcclient.DeliveryError](err); ok {
		r.result.Events += int64(failure.Delivered)
		if failure.Permanent() {
			r.stopped.Store(true)
		}
	}
}
