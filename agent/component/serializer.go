package component

import (
	"errors"
	"io"

	"example.com/millrace/event"
)

// A Serializer gives the format of the files that a sink writes.
type Serializer interface {
	Component
	// NewEncoder begins a file on w, which is buffered.
	NewEncoder(w io.Writer) (Encoder, error)
}

// An Encoder writes the events of one file.
type Encoder interface {
	Encode(e *event.Event) error
	// Flush writes what the encoder holds, so that the file is valid if it ends here.
	Flush() error
}

// An error from [Encoder.Encode] that wraps one of these means that nothing of
// the event was written, and that the file is still good.
var (
	// ErrUnfit means that the format can never hold the event. A sink passes it
	// to [Batch.Refuse].
	ErrUnfit = errors.New("the event cannot be written in the file's format")
	// ErrNewFile means that the event cannot follow those in this file, as when
	// it has another schema. A sink ends the file and gives the event to the next.
	// The first event of a file never gets this error.
	ErrNewFile = errors.New("the event needs a new file")
	// ErrNotYet means that the event is not at fault, as when its schema's server is down.
	// A sink fails the batch, so that it is retried.
	ErrNotYet = errors.New("the serializer cannot write the event now, and it will be retried")
)
