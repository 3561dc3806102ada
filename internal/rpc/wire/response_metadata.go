package wire

import (
	"errors"
	"strconv"
	"strings"

	"example.com/millrace/event"
)

// The kinds of refusal. Their texts are their names on the wire.
var (
	// ErrBusy means that the same call may succeed later.
	ErrBusy = errors.New("busy")
	// ErrNeverFits means that the call is too large, or holds an event that is.
	ErrNeverFits = errors.New("never fits")
	// ErrForbidden means that the sender is refused, whatever its events.
	ErrForbidden = errors.New("forbidden")
)

// ErrPlainRefusal is for a handler that imitates Java: its failure is expected, and
// has no kind.
var ErrPlainRefusal = errors.New("refused")

// A CallSize measures a call, or bounds one.
type CallSize struct {
	Events int
	// Bytes counts bodies and headers, with [EventOverhead] and [HeaderOverhead].
	Bytes int
}

// What the least compact encoding adds to an event, and to each of its headers.
const (
	EventOverhead  = 17
	HeaderOverhead = 8
)

// HalfOf returns the size of a call that takes about half of memory bytes once decoded:
// a quarter for its contents, and a quarter for the slices that describe them.
func HalfOf(memory int) CallSize {
	const typicalHeaders = 4
	quarter := max(memory/4, 1)
	return CallSize{Events: max(quarter/(eventSize+typicalHeaders*headerSize), 1), Bytes: quarter}
}

// Allows reports whether call is within the bound. One event always is, since it
// cannot be split.
func (s CallSize) Allows(call CallSize) bool {
	return call.Events <= 1 || (call.Events <= s.Events && call.Bytes <= s.Bytes)
}

// Min returns the smaller of each field.
func (s CallSize) Min(other CallSize) CallSize {
	return CallSize{Events: min(s.Events, other.Events), Bytes: min(s.Bytes, other.Bytes)}
}

// A Notice is what a Millrace server adds to a response. It travels as a map of
// strings, in a place that Java skips. The zero Notice is not sent.
type Notice struct {
	// Limit is the largest call that the server wants on this connection from now on.
	// It counts only if both of its fields are set.
	Limit CallSize
	// Refusal is the kind of a response other than OK, or nil if that is unknown.
	Refusal error
	Reason  string
	// Closing means that the server reads no further call on this connection.
	Closing bool
}

const (
	keyMaxEvents = "millrace.max-events"
	keyMaxBytes  = "millrace.max-bytes"
	keyRefusal   = "millrace.refusal"
	keyReason    = "millrace.reason"
	keyClosing   = "millrace.closing"

	maxReasonSize = 1 << 10
)

// HasLimit reports whether the notice states a limit.
func (n *Notice) HasLimit() bool { return n.Limit.Events > 0 && n.Limit.Bytes > 0 }

// Entries returns the map to send.
func (n *Notice) Entries() (entries event.Headers) {
	if n.HasLimit() {
		entries.Set(keyMaxEvents, strconv.Itoa(n.Limit.Events))
		entries.Set(keyMaxBytes, strconv.Itoa(n.Limit.Bytes))
	}
	if n.Refusal != nil {
		entries.Set(keyRefusal, n.Refusal.Error())
	}
	if n.Reason != "" {
		entries.Set(keyReason, cleanReason(n.Reason))
	}
	if n.Closing {
		entries.Set(keyClosing, "true")
	}
	return entries
}

// Set takes one entry of a received map. It ignores keys and values that it does not
// know, which a later version may send.
func (n *Notice) Set(key, value []byte) {
	switch string(key) {
	case keyMaxEvents:
		n.Limit.Events, _ = strconv.Atoi(string(value))
	case keyMaxBytes:
		n.Limit.Bytes, _ = strconv.Atoi(string(value))
	case keyRefusal:
		for _, kind := range [...]error{ErrBusy, ErrNeverFits, ErrForbidden} {
			if string(value) == kind.Error() {
				n.Refusal = kind
			}
		}
	case keyReason:
		n.Reason = cleanReason(string(value))
	case keyClosing:
		n.Closing = string(value) == "true"
	}
}

func cleanReason(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), maxReasonSize)], "?")
}

// A RejectedError is a well-formed response other than OK.
type RejectedError struct {
	// Status is the name of the status, or the server's own quoted text.
	Status string
	Notice
}

func (r *RejectedError) Error() string {
	text := "the agent responded " + r.Status
	if r.Refusal != nil {
		text += " (" + r.Refusal.Error() + ")"
	}
	if r.Reason != "" {
		text += ": " + Quote(r.Reason)
	}
	return text
}

// Unwrap returns the kind of the refusal, or nil.
func (r *RejectedError) Unwrap() error { return r.Refusal }
