// Package jsonbatch reads the JSON that senders post to an HTTP source:
//
//	[{"headers": {"host": "a"}, "body": "text"}]
//
// Flume reads it with Gson, so the syntax is that of [jsonscan.Lenient].
package jsonbatch

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/event"
)

// ErrNull means that the batch or one of its events is null, or that the text is empty.
var ErrNull = errors.New("null or empty input")

// ErrOtherFormat means that the text is not an array, or that its objects are not events.
var ErrOtherFormat = errors.New("not Flume's format")

// The memory that an event and a header take while being decoded, besides their text.
const (
	EventCost  = 96
	HeaderCost = 96
)

// A Meter is asked before memory is used, and refuses with an error.
type Meter interface{ Take(bytes int) error }

// A Batch is the content of one request.
type Batch struct {
	Events []event.Event
	// IgnoredBytes is the size of the values of unknown fields, and IgnoredField
	// names one of them.
	IgnoredBytes int64
	IgnoredField string
}

// Decode returns the events in text, which it overwrites. The events share no memory
// with text. An error from meter is returned unchanged.
//
// The fields "headers" and "body" are optional, match in any letter case, and may be
// null. Other fields are ignored if there is a body, and are an error if not. A number
// or a boolean is read as its text. A header whose value is null is left out.
func Decode(text []byte, meter Meter) (Batch, error) {
	if !utf8.Valid(text) {
		return Batch{}, errors.New("the text is not UTF-8: send UTF-8, or name the charset in Content-Type")
	}
	d := decoders.Get().(*decoder)
	defer d.release()
	d.json, d.meter = jsonscan.Lenient(text), meter
	d.readBatch()
	if err := d.json.Err(); err != nil {
		return Batch{}, err
	}
	events, err := d.copyEvents()
	return Batch{Events: events, IgnoredBytes: d.ignoredBytes, IgnoredField: shortName(d.ignoredField)}, err
}

// A decoder collects slices of the text, so that they can then be copied into
// allocations of the exact size.
type decoder struct {
	json  jsonscan.Scanner
	meter Meter

	events  []rawEvent
	headers []rawHeader

	ignoredBytes int64
	ignoredField []byte
}

type rawEvent struct {
	body        []byte
	headerCount int
}

type rawHeader struct{ key, value []byte }

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func (d *decoder) release() {
	const maxPooledItems = 1 << 14
	if cap(d.events)+cap(d.headers) < maxPooledItems {
		clear(d.events)
		clear(d.headers)
		*d = decoder{events: d.events[:0], headers: d.headers[:0]}
		decoders.Put(d)
	}
}

func (d *decoder) readBatch() {
	if len(d.json.Rest()) == 0 || d.json.AcceptNull() {
		d.json.Fail(fmt.Errorf("want an array of events, not %w", ErrNull))
	}
	const want = `an array such as [{"headers":{},"body":"text"}]`
	if d.json.Peek() != '[' {
		d.json.Fail(fmt.Errorf("%w: want %s", ErrOtherFormat, want))
	}
	for i := range d.json.Elements(want) {
		d.readEvent(i + 1)
	}
	if len(bytes.TrimSpace(d.json.Rest())) > 0 {
		d.json.Want("nothing after the array")
	}
}

func (d *decoder) readEvent(number int) {
	if d.json.AcceptNull() {
		d.json.Fail(fmt.Errorf("event %d: want an object, not %w", number, ErrNull))
	}
	var body, largestUnknown []byte
	var largestSize int
	firstHeader := len(d.headers)
	for name := range d.json.Members("an object as the event") {
		switch {
		case bytes.EqualFold(name, []byte("body")):
			body = d.json.Scalar("a string as the body")
		case bytes.EqualFold(name, []byte("headers")):
			d.headers = slices.Delete(d.headers, firstHeader, len(d.headers)) // a repeated field replaces the earlier one
			d.readHeaders()
		case !d.json.AcceptNull():
			size := d.json.Skip()
			d.ignoredBytes, d.ignoredField = d.ignoredBytes+int64(size), name
			if size > largestSize {
				largestUnknown, largestSize = name, size
			}
		}
	}
	if largestSize > 0 && body == nil {
		d.json.Fail(fmt.Errorf(`%w: event %d has no "body", and its field %q would be lost: want events such as {"headers":{},"body":"text"}`,
			ErrOtherFormat, number, shortName(largestUnknown)))
	}
	d.events = append(d.events, rawEvent{body, len(d.headers) - firstHeader})
	d.charge(EventCost)
}

// shortName truncates a field's name for a message.
func shortName(name []byte) string { return fmt.Sprintf("%.40s", name) }

// readHeaders also takes an array of ["key", "value"] pairs, as Gson does. PHP
// writes an empty map as an empty array.
func (d *decoder) readHeaders() {
	const want = "an object as the headers"
	switch {
	case d.json.Peek() == '[':
		for range d.json.Elements(want) {
			d.json.Expect('[', want)
			key := d.json.Scalar("a string as a header's key")
			d.json.Expect(',', "a comma and a header's value")
			d.readHeaderValue(key)
			d.json.Expect(']', want)
		}
	case !d.json.AcceptNull():
		for key := range d.json.Members(want) {
			d.readHeaderValue(key)
		}
	}
}

func (d *decoder) readHeaderValue(key []byte) {
	value := d.json.Scalar("a string as a header's value")
	if key != nil && value != nil {
		d.headers = append(d.headers, rawHeader{key, value})
		d.charge(HeaderCost)
	}
}

func (d *decoder) charge(bytes int) {
	if err := d.meter.Take(bytes); err != nil {
		d.json.Fail(err)
	}
}

// copyEvents puts all the bodies in one allocation, and all the headers' text in another.
func (d *decoder) copyEvents() ([]event.Event, error) {
	var bodyBytes, headerBytes int
	for _, e := range d.events {
		bodyBytes += len(e.body)
	}
	for _, h := range d.headers {
		headerBytes += len(h.key) + len(h.value)
	}
	if err := d.meter.Take(bodyBytes + headerBytes); err != nil {
		return nil, err
	}

	var headerText strings.Builder
	headerText.Grow(headerBytes)
	headers := make(event.Headers, len(d.headers))
	for i, h := range d.headers {
		start := headerText.Len()
		headerText.Write(h.key)
		headerText.Write(h.value)
		both := headerText.String()[start:]
		headers[i] = event.Header{Key: both[:len(h.key)], Value: both[len(h.key):]}
	}

	events, bodies := make([]event.Event, len(d.events)), make([]byte, 0, bodyBytes)
	for i, e := range d.events {
		bodies = append(bodies[len(bodies):], e.body...)
		events[i].Body = slices.Clip(bodies)
		if e.headerCount > 0 {
			events[i].Headers, headers = slices.Clip(headers[:e.headerCount]), headers[e.headerCount:]
		}
	}
	return events, nil
}
