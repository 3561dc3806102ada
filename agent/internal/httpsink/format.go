package httpsink

import (
	"errors"
	"time"

	"example.com/millrace/event"
)

// A Format is what one kind of destination expects in a request, and means by a response.
type Format interface {
	// Encode appends the body of one request to dst. It passes each event that it leaves
	// out to omit, in order, which makes a dead letter of it. Calls never overlap.
	Encode(dst []byte, events []event.Event, omit func(i int, reason error)) []byte
	// Interpret returns the outcome of a request's events. Calls may overlap.
	Interpret(*Response) Result
}

// ErrEmptyBody is a reason for omitting an event that makes no dead letter. The event is
// reported as a loss.
var ErrEmptyBody = errors.New("the event has an empty body, which is never posted")

// An Outcome is what happened to a request, or to one event in it.
type Outcome int

const (
	// Failed means that the destination or a setting is at fault. The next endpoint is
	// tried, and after the last the sink fails.
	Failed Outcome = iota
	// Accepted means that the destination has the events, except for [Result.Items].
	Accepted
	// Busy means that the same request may be sent again soon. After a few attempts it is Failed.
	Busy
	// Refused means that an event's content is at fault, and that nothing was stored. The
	// request is split until that event is alone.
	Refused
	// TooLarge is like Refused, and also makes later requests smaller.
	TooLarge
	// Discarded means that the user wants all of the request's events dead-lettered.
	Discarded
)

// A Result is the meaning of a response.
type Result struct {
	Outcome Outcome
	// Err is the reason for any outcome but Accepted.
	Err error
	// Items are the events of an Accepted request that were not accepted, in order.
	Items []Item
	// BadPosition is the position, from 1, of the event that a Refused response blames. It is
	// only a hint that saves requests, and 0 if unknown.
	BadPosition int
	// Pause is how long to send nothing to this endpoint, if longer than Retry-After.
	Pause time.Duration
}

// An Item is the outcome of one event of a request: Busy, Refused or Failed.
type Item struct {
	Index   int
	Outcome Outcome
	Err     error
}
