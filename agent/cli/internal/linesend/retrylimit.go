package linesend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// A retryLimiter wraps a producer's client, and decides when to give up, since the
// producer would retry forever. Its timer starts with the first call after the last
// progress, so it does not run while no line is waiting.
type retryLimiter struct {
	rpcclient.RpcClient
	retryFor time.Duration
	giveUp   context.CancelCauseFunc
	log      *slog.Logger
	// substitute, if set, is sent in place of the producer's only event.
	substitute atomic.Pointer[[]event.Event]

	mu      sync.Mutex  // guards the rest
	timer   *time.Timer // nil while it is not running
	lastErr error       // since the last progress
	final   bool        // whether lastErr is the end
	// tail has the outcomes from the first event that is not stored, up to the last that an
	// agent may hold. With routing by key, some of those are stored.
	tail []rpcclient.Outcome
}

func (w *retryLimiter) MaxEventSize() int { return rpcclient.MaxEventSize(w.RpcClient) }

func (w *retryLimiter) NextBatchSize() int { return rpcclient.NextBatchSize(w.RpcClient) }

func (w *retryLimiter) AppendBatch(ctx context.Context, events []event.Event) error {
	if err := w.begin(); err != nil {
		return err
	}
	if substitute := w.substitute.Load(); substitute != nil {
		events = *substitute
	}
	err := w.RpcClient.AppendBatch(ctx, events)
	outcome := rpcclient.DeliveryError{}
	if err == nil {
		outcome.Delivered = len(events)
	} else if failure, ok := errors.AsType[*rpcclient.DeliveryError](err); ok {
		outcome = *failure
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.record(&outcome)
	if outcome.Delivered > 0 || slices.Contains(outcome.Outcomes, rpcclient.Stored) {
		w.stopTimer()
	}
	wasFailing := w.lastErr != nil
	w.lastErr = cause(err)
	switch {
	case err == nil, ctx.Err() != nil:
	case w.retryFor == 0, outcome.Permanent():
		w.final = true
		w.giveUp(w.lastErr)
	case !wasFailing:
		w.log.Info("retrying for up to " + w.retryFor.String())
	}
	return err
}

// record applies the result of a call, which had the first events that were not stored.
// It needs w.mu held.
func (w *retryLimiter) record(result *rpcclient.DeliveryError) {
	if len(w.tail) == 0 && result.InDoubt == 0 {
		return
	}
	for at, i := 0, 0; i < result.Delivered+result.InDoubt; at++ {
		if at == len(w.tail) {
			w.tail = append(w.tail, rpcclient.NotStored)
		}
		if w.tail[at] != rpcclient.Stored {
			if outcome := result.Outcome(i); outcome != rpcclient.NotStored {
				w.tail[at] = outcome
			}
			i++
		}
	}
	for len(w.tail) > 0 && w.tail[0] == rpcclient.Stored {
		w.tail = w.tail[1:]
	}
}

func (w *retryLimiter) begin() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.final {
		return w.lastErr
	}
	if w.timer == nil && w.retryFor > 0 {
		w.timer = time.AfterFunc(w.retryFor, w.expire)
	}
	return nil
}

func (w *retryLimiter) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lastErr == nil {
		w.giveUp(fmt.Errorf("gave up after %v with no response", w.retryFor))
	} else {
		w.giveUp(fmt.Errorf("gave up after %v with no progress: %w", w.retryFor, w.lastErr))
	}
}

// stopTimer needs w.mu held.
func (w *retryLimiter) stopTimer() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

// finish is called after the last call, with the number of events stored in all.
func (w *retryLimiter) finish(stored uint64) Progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopTimer()
	for _, outcome := range w.tail {
		if outcome == rpcclient.Stored && stored > 0 {
			stored--
		}
	}
	return Progress{Stored: stored, InDoubt: len(w.tail)}
}

// cause drops one call's counts from its error, where they would read as the run's.
func cause(err error) error {
	if failure, ok := errors.AsType[*rpcclient.DeliveryError](err); ok {
		return errors.Join(failure.Unwrap()...)
	}
	return err
}
