package producer

import (
	"errors"
	"fmt"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

var (
	// ErrFull means that [Producer.TrySend] found no room in the buffer.
	ErrFull = errors.New("producer: buffer full")
	// ErrClosed means that [Producer.Close] has been called.
	ErrClosed = errors.New("producer: closed")

	errClientClosed = fmt.Errorf("producer: %w; close the producer before its client", rpcclient.ErrClosed)
)

// An UnsentError hands back what [Producer.Close] could not deliver.
type UnsentError struct {
	// Events were accepted and never acknowledged. They are in the order of their
	// sending, and the caller may keep them. An agent may hold those that were in
	// flight, if its answer was lost or late.
	Events []event.Event
	// Err wraps what ended the wait, which is the context's error or
	// [rpcclient.ErrClosed], and the last failure to deliver these events.
	Err error
}

func (e *UnsentError) Error() string {
	noun := "events"
	if len(e.Events) == 1 {
		noun = "event"
	}
	return fmt.Sprintf("producer: closed with %d %s not acknowledged: %v", len(e.Events), noun, e.Err)
}

// Unwrap returns Err.
func (e *UnsentError) Unwrap() error { return e.Err }
