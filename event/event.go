// Package event defines the unit of data that Flume carries: a body of bytes
// with string headers.
package event

import (
	"bytes"
	"slices"
	"strings"
)

// An Event is a body and its headers. The zero Event is valid and empty.
//
// Events that a server decoded from one call share that call's buffer, so
// keeping one of them keeps the memory of all. [Event.Clone] detaches it.
type Event struct {
	Headers Headers
	Body    []byte
}

// New returns an event with a copy of headers, sorted by key. It keeps body
// without copying it.
func New(body []byte, headers map[string]string) Event {
	if len(headers) == 0 {
		return Event{Body: body}
	}
	list := make(Headers, 0, len(headers))
	for key, value := range headers {
		list = append(list, Header{Key: key, Value: value})
	}
	slices.SortFunc(list, func(a, b Header) int { return strings.Compare(a.Key, b.Key) })
	return Event{Headers: list, Body: body}
}

// NewText is like [New] for a body of text.
func NewText(body string, headers map[string]string) Event {
	return New([]byte(body), headers)
}

// Size returns the bytes in the body and in every header's key and value.
func (e Event) Size() int {
	size := len(e.Body)
	for i := range e.Headers {
		size += len(e.Headers[i].Key) + len(e.Headers[i].Value)
	}
	return size
}

// Clone returns a copy of e that shares no memory with it.
func (e Event) Clone() Event {
	headers := slices.Clone(e.Headers)
	for i, h := range headers {
		headers[i] = Header{Key: strings.Clone(h.Key), Value: strings.Clone(h.Value)}
	}
	return Event{Headers: headers, Body: bytes.Clone(e.Body)}
}
