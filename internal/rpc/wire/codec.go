// Package wire is what Flume's two RPC protocols have in common: the [Codec]
// that each implements, and the bounded reading of frames and events.
//
// Nothing here trusts a length or a count that a peer sent. Memory is
// allocated for bytes that have arrived, never for bytes that are only announced.
package wire

import (
	"errors"

	"example.com/millrace/event"
)

// A Method is one of the two calls of a Flume source, by its name on the wire.
type Method string

// The methods of both protocols.
const (
	Append      Method = "append"
	AppendBatch Method = "appendBatch"
)

// A Codec turns events into calls and back. It does no I/O, and is safe for
// concurrent use.
type Codec interface {
	// String names the protocol for people, as in "Thrift compact".
	String() string
	// Framing says how the protocol delimits its messages.
	Framing() Framing
	// AppendEvents appends the encoding of each event to dst. The encodings
	// do not depend on their position, so those of several calls can be joined.
	AppendEvents(dst []byte, events []event.Event) []byte
	// NewCaller returns the client's state for a new connection.
	NewCaller() Caller
	// NewResponder returns the server's state for a new connection.
	NewResponder() Responder
}

// A Caller is the client's end of one connection, which carries one call at
// a time.
type Caller interface {
	// Envelope begins a call. It returns the bytes that go before and after
	// size bytes holding count encoded events. They are valid until the next
	// use of the Caller.
	Envelope(method Method, count, size int) (head, tail []byte)
	// ReadResponse returns the notice that came with the response in frame, and a nil
	// error if the events were stored. After a [*RejectedError] or [ErrRepeat] the
	// connection is still usable. After any other error it is not.
	ReadResponse(frame Frame) (Notice, error)
}

// A Responder is the server's end of one connection.
type Responder interface {
	// ReadCall decodes the events of a call into batch, cutting them out of
	// the frame's message. It reports whether they are to be stored: a ping or
	// an unknown method needs only a response.
	ReadCall(frame Frame, batch *Batch) (store bool, err error)
	// SkipCall is like ReadCall for a call that will not be read, given what has arrived
	// of its start. It reports whether that is enough to respond.
	SkipCall(head Frame) bool
	// Response returns the frame that responds to the call last read, valid until
	// the next use of the Responder. A nil outcome is OK, a [*LimitError] is
	// sent to the client as text, and any other error is FAILED.
	Response(outcome error, notice Notice) []byte
}

// ErrRepeat means that the server did not run the call and it must be sent again.
var ErrRepeat = errors.New("the handshake did not match")
