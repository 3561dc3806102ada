package component

import (
	"context"

	"example.com/millrace/event"
)

// A Source brings events into an agent. If Open or Run fails, the agent closes
// the source, waits, and opens it again. [Polled] makes a Source of one that has
// to ask for its events.
type Source interface {
	Component
	// Open acquires what the source needs, such as its port.
	Open(ctx context.Context) error
	// Run passes events to out until ctx ends. It then responds to the senders whose
	// events are in flight, in the time that [Outlive] gives, and returns nil once its
	// goroutines have ended. A source that has no more events may return nil sooner.
	Run(ctx context.Context, out Output) error
	// Close releases what a successful Open acquired, by the deadline of ctx.
	//
	// It is the place to save a position for the last time. If any [Ack] is outstanding
	// after Run, the agent first tells the channels to save what they can, and at a stop
	// closes them. So Close normally follows the last Ack.
	Close(ctx context.Context) error
}

// A Resumer is a source that can resume from where another stopped reading, which may be
// ahead of the position that is safe to save.
type Resumer interface {
	// ResumeFrom is called before Open, when a reload has replaced previous, a
	// closed source of the same name and type. Its Acks may still be outstanding.
	ResumeFrom(previous Source)
}

// A Batcher is a source or a sink with a batch size of its own.
type Batcher interface {
	// BatchSize returns the most events that it handles at once.
	BatchSize() int
}

// An Output takes a source's events through its interceptors and its selector
// into its channels. It is safe for concurrent use.
//
// Each method takes ownership of each event's body and headers. Interceptors may change
// headers, so events must not share them. Each method also overwrites the slice of
// events, which the source may reuse afterwards.
type Output interface {
	// Put returns nil once every required channel holds the events. It waits for
	// capacity no longer than the channels' keep-alive, and then fails with ErrFull.
	// It is for sources whose senders send again.
	Put(ctx context.Context, events []event.Event) error
	// PutWait is like Put, but tries until ctx ends, splits a batch that could
	// never fit, and dead-letters an event that could not. It is for sources that
	// would otherwise have to drop the events. Once the source is stopping, a full
	// channel takes up to 32 MiB more, provided that ctx outlives the stop.
	PutWait(ctx context.Context, events []event.Event) error
	// PutAcked is like PutWait, for a source that can read its events again. Unless
	// it fails, ack is told when they are safe. An acknowledgement frees no memory:
	// channels may still hold the events.
	PutAcked(ctx context.Context, events []event.Event, ack Ack) error
}

// A Bounded output knows how much its channels hold, as the agent's does. A source can
// tell its senders how large a batch to make.
type Bounded interface {
	// Capacity returns the least capacity among the required channels, in events and in
	// bytes. Each is [math.MaxInt] if none has a limit.
	Capacity() Size
}
