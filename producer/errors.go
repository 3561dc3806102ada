package producer

import (
	"errors"
	"fmt"

	"example.com/millrace/event"
	"example.com/millrace/internal/plural"
	"example.com/millrace/rpcclient"
)

var (
	// ErrFull means that [Producer.TrySend] found no space in the buffer.
	ErrFull = errors.New("producer: buffer full")
	// ErrClosed means that [Producer.Close] has been called.
	ErrClosed = errors.New("producer: closed")

	// ErrSpool means that [Config.SpoolDir] cannot be used, or that its disk has
	// failed or is full. The cause is wrapped with it.
	ErrSpool = errors.New("producer: the spool is unusable")
	// ErrSpoolLocked means that another producer, in this process or another, has
	// the spool. It wraps [ErrSpool].
	ErrSpoolLocked = fmt.Errorf("%w: it is already in use", ErrSpool)
	// ErrLeftInSpool tells a callback of [Producer.SendFunc] that Close left its
	// event in the spool, for the next run to deliver.
	ErrLeftInSpool = errors.New("producer: closed with the event left in the spool")

	errDamaged      = fmt.Errorf("%w: the event's record was damaged", ErrSpool)
	errClientClosed = fmt.Errorf("producer: %w; close the producer before its client", rpcclient.ErrClosed)
)

// An UnsentError holds the events that [Producer.Close] could not deliver. With a spool,
// those are only the events that could not be written to disk.
type UnsentError struct {
	// Events were accepted and never acknowledged. They are in the order in which they
	// were sent, with oversized ones first, and the caller may keep them.
	// An agent may hold those that were in flight, if its response was lost or late.
	Events []event.Event
	// Err wraps what ended the wait, which is the context's error or
	// [rpcclient.ErrClosed], and the last failure to deliver these events. With a
	// spool, it wraps [ErrSpool] instead.
	Err error
}

func (e *UnsentError) Error() string {
	return fmt.Sprintf("producer: closed with %s not acknowledged: %v", plural.Count(len(e.Events), "event"), e.Err)
}

// Unwrap returns Err.
func (e *UnsentError) Unwrap() error { return e.Err }
