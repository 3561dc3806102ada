package component

import (
	"sync"

	"example.com/millrace/event"
)

// A Batch holds the events of one [Sink.Write], and the outcome that the sink reports
// for them. Its methods are safe for concurrent use, and a sink may keep the batch until
// it is committed or rolled back.
type Batch struct {
	// The Events slice is valid until Write returns. The events in it stay valid, and must
	// not be modified.
	Events []event.Event

	onFinish func()

	mu      sync.Mutex
	outcome Outcome
}

// An Outcome is what a sink has reported about a [Batch] so far.
type Outcome struct {
	Refusals []Refusal
	// Deferred is set once [Batch.Defer] has been called. Finished is set once the
	// function that Defer returned has been called, and Err is that call's argument.
	Deferred, Finished bool
	Err                error
}

// A Refusal is an event that can never be written.
type Refusal struct {
	Event event.Event // just as Write was given it
	Err   error       // the reason, for the dead-letter file
	// ByDestination means that the destination refused the event for its size or
	// content, as with HTTP 400, and not the sink itself. A wrong setting could make
	// it refuse them all. So the event stays in its channel until the destination
	// has accepted another, in the same transaction or a later one.
	ByDestination bool
}

// NewBatch returns a batch of events. onFinish, which may be nil, is called when a
// deferred batch finishes.
func NewBatch(events []event.Event, onFinish func()) *Batch {
	return &Batch{Events: events, onFinish: onFinish}
}

// Refuse reports that one of the batch's events can never be written. The sink continues
// with the others. When the agent commits the batch, it puts that event in the
// dead-letter file. If the batch fails, the event is retried with the rest.
func (b *Batch) Refuse(r Refusal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outcome.Refusals = append(b.outcome.Refusals, r)
}

// Defer keeps the batch open after Write has returned nil, and is called during Write.
// The sink calls finish, on any goroutine, with nil once its destination has the
// events, or else with the failure. Batches may finish in any order, and only the
// first call counts.
//
// A sink that defers must be a [Syncer], so that the agent can ask it to finish.
// After any failure while batches are open, the agent closes the sink, rolls back
// those not finished, and opens it again. At a stop it calls Sync, and then Close.
func (b *Batch) Defer() (finish func(error)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outcome.Deferred = true
	return b.finish
}

func (b *Batch) finish(err error) {
	b.mu.Lock()
	if !b.outcome.Finished {
		b.outcome.Finished, b.outcome.Err = true, err
	}
	b.mu.Unlock()
	if b.onFinish != nil {
		b.onFinish()
	}
}

// Outcome is for the agent, and for tests of a sink.
func (b *Batch) Outcome() Outcome {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.outcome
}
