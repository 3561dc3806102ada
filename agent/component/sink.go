package component

import (
	"context"
	"errors"
	"time"
)

// A Sink writes events to their next stage. One goroutine calls its methods.
//
// The agent owns the transaction. It commits a batch when Write has returned
// nil or, for a [Syncer], when Sync has; [Batch.Defer] lets a sink commit later
// still. After an error it returns the batch to the channel and tries again later.
// After a panic it also closes and reopens the sink, and halves the batch until it
// has found the event to dead-letter.
type Sink interface {
	Component
	// BatchSize is asked before each batch, so a sink may vary it.
	Batcher
	// Open prepares the sink. If it fails, it is tried again later.
	Open(ctx context.Context) error
	// Write delivers the batch's events, except any that it passes to [Batch.Refuse]. Once
	// ctx ends, it returns in the time that [Outlive] gives.
	Write(ctx context.Context, batch *Batch) error
	// Close releases what a successful Open acquired, by the deadline of ctx if that
	// has one.
	Close(ctx context.Context) error
}

// A Syncer is a sink whose writes become durable later. The agent writes the
// batches that are waiting, up to 8 MiB or 50 ms of them, and syncs once. After
// a failure it begins again with one batch, and doubles that with each success.
//
// For deferred batches it calls Sync only when they must finish early: they hold
// half of the channel, 1 GiB, 100,000 batches or an event taken [MaxDeferTime] ago, or
// the channel is full and has nothing else, or the sink is stopping.
//
// When Write or Sync fails, every uncommitted event will be written again, so the sink
// should undo those writes where it can.
type Syncer interface {
	// Sync returns nil once the destination has every batch written so far.
	Sync(ctx context.Context) error
}

// MaxDeferTime is how long a deferred batch may stay open before the agent calls Sync.
const MaxDeferTime = 10 * time.Minute

// ErrIdle means that a sink's channel had no events. It is not a failure.
var ErrIdle = errors.New("the channel is empty")

// A SinkProcessor chooses which of a group's sinks takes the next events.
type SinkProcessor interface {
	Component
	// Process calls try for the group's sinks, by their indexes in [Setup.Members], until
	// one succeeds. Each call runs one transaction, and returns nil, ErrIdle, or the
	// sink's failure, which the agent has already reported.
	//
	// After nil Process is called again at once, after ErrIdle when there are
	// events, and after any other error following a pause.
	Process(try func(sink int) error) error
}

// A SinkSelector orders the sinks of a load-balancing group for each transaction.
type SinkSelector interface {
	Component
	// OrderSinks rearranges usable, the names of the sinks that are not
	// backing off, so that the best is first. It must not keep the slice.
	OrderSinks(usable []string)
}
