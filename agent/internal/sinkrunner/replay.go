package sinkrunner

import (
	"context"
	"slices"

	"example.com/millrace/agent/internal/deadletter"
)

// Replay runs one transaction of dead letters, for a sink that has no runner. It opens the sink
// if need be, and returns component.ErrIdle if there are no more dead letters.
func (s *Sink) Replay(ctx context.Context, deadLetters *deadletter.Consumer) error {
	d := newDelivery(s, deadLetters, nil)
	d.replayed = deadLetters.NoteFailures
	defer d.queue.Close()
	return d.attempt(ctx)
}

// A ReplayRequest asks a runner for a [Sink.Replay] between two of its rounds.
type ReplayRequest struct {
	DeadLetters *deadletter.Consumer
	Sink        *Sink
	Result      chan<- error // must be buffered
}

// Replays returns where to send requests for the runner's sinks. Nothing receives them
// while the runner is stopped.
func (r *Runner) Replays() chan<- ReplayRequest { return r.replays }

func (r *Runner) replay(ctx context.Context, request ReplayRequest) {
	// A failure of the replay would also roll back the sink's open batches.
	if d := r.deliveries[slices.Index(r.sinks, request.Sink)]; d.deferred.len() > 0 {
		if err := d.finishDeferred(ctx); err != nil {
			request.Sink.fail(ctx, err)
			request.Result <- err
			return
		}
	}
	request.Result <- request.Sink.Replay(ctx, request.DeadLetters)
}
