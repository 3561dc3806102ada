package component

import (
	"context"
	"errors"
	"time"

	"example.com/millrace/event"
)

var (
	// ErrFull means that a channel has no free capacity now.
	ErrFull = errors.New("the channel is full")
	// ErrNeverFits means that a batch is larger than a channel, even an empty one.
	ErrNeverFits = errors.New("the batch can never fit in the channel")
	// ErrClosed means that a channel is not open.
	ErrClosed = errors.New("the channel is closed")
)

// A Channel holds events between sources and sinks, first in, first out. It is safe for
// concurrent use. The events that pass through it must not be modified.
type Channel interface {
	Component
	// Open makes the channel ready, with the events that it held when it was
	// last closed.
	Open(ctx context.Context) error
	// Put returns nil once the channel holds all of the events. After an error it
	// holds none. It may keep the events but not the slice. size is SizeOf(events).
	//
	// receipt is nil unless the source wants an [Ack]. A channel whose Put returns before
	// the events would survive a crash must hold the receipt until they are on disk or
	// committed.
	Put(ctx context.Context, events []event.Event, size Size, receipt *Receipt) error
	// Flush starts writing to disk the events that are only in memory, and does not wait.
	Flush()
	// NewConsumer returns a way to take events. After a Take has found none, the
	// channel signals wake, without blocking, as soon as there may be some.
	NewConsumer(wake chan<- struct{}) (Consumer, error)
	// Fill reports how full the channel is. For a closed channel, it reports what the next
	// Open will find. Monitoring calls it, so it must wait for no disk or network.
	Fill() Fill
	// Close ends every wait with ErrClosed, and keeps for the next Open every
	// event whose take has not been committed. It gives up at the deadline of ctx,
	// unless it is saving events: the agent waits for as long as [Fill.Unsaved] falls.
	Close(ctx context.Context) error
}

// A Reserver is a channel with a limited capacity. The agent reserves capacity in
// all of a batch's channels before it writes to any, so that a full one does not
// fill the others with duplicates.
type Reserver interface {
	// KeepAlive returns how long a source should wait for capacity.
	KeepAlive() time.Duration
	// Reserve takes capacity, which one Put of that size uses up even if it fails.
	// It waits at most wait, and then fails with ErrFull. It fails at once with
	// ErrNeverFits.
	Reserve(ctx context.Context, size Size, wait time.Duration) error
	// Overfill is like Reserve, but neither waits nor fails with ErrFull. It is for
	// the last events of a source that is stopping, which the agent bounds.
	Overfill(size Size) error
	// Unreserve gives back capacity that no Put will use.
	Unreserve(size Size)
}

// Size is the size of a batch.
type Size struct {
	Events  int
	Headers int // in all of the events
	Bytes   int // in their bodies and headers
}

// SizeOf measures events.
func SizeOf(events []event.Event) Size {
	size := Size{Events: len(events)}
	for i := range events {
		size.Headers += len(events[i].Headers)
		size.Bytes += events[i].Size()
	}
	return size
}

// Fill is the state of a channel.
type Fill struct {
	// Events is how many it holds, with those taken and not yet committed.
	Events int64
	// Capacity is the most events that it takes, or zero for no limit.
	Capacity int64
	// Bytes and ByteCapacity are the same in bytes, as the channel counts them.
	Bytes, ByteCapacity int64
	// Oldest is about when the oldest event was put. It is zero if there is none,
	// or if the channel cannot tell.
	Oldest time.Time
	// Durable is whether the events would survive a crash.
	Durable bool
	// Unsaved is how many events Close has yet to write to disk.
	Unsaved int64
}

// A Consumer takes events in transactions, for one goroutine. Several consumers
// of one channel share its events among them.
type Consumer interface {
	// Take adds the next events to the transaction and returns them, without waiting for
	// any. There are at most maxEvents, with at most maxBytes in bodies and headers unless
	// the first alone has more. The slice is valid until the next Take, and the events in
	// it stay valid.
	Take(maxEvents, maxBytes int) ([]event.Event, error)
	// The consumer is itself the transaction of the events taken since the last
	// Commit, Rollback or Detach.
	Transaction
	// Detach returns the current transaction, to be committed or rolled back later. The
	// next Take begins a new one. A durable channel keeps only the positions of detached
	// events, and reads them again after a rollback.
	Detach() Transaction
	// Close rolls back every transaction, detached ones too, and ends the consumer.
	Close()
}

// A Transaction is a set of events that a consumer has taken, and is used by the
// consumer's goroutine. Detached transactions may end in any order. Rollback may follow
// a failed Commit.
type Transaction interface {
	// Commit removes the events from the channel. It is called as often as once for
	// each batch, so it should be cheap.
	Commit() error
	// Rollback returns them to the head of the channel, in their order.
	Rollback()
}
