package spool

import (
	"io"
	"slices"
	"strconv"

	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// batchBytes ends a batch of large events early.
const batchBytes = 1 << 20

// A Format cuts a file into events. It is [Lines], [Blobs] or [Avro].
type Format interface {
	// name differs between formats whose positions do not mean the same.
	name() string
	open(f *file, from position) (nextFunc, error)
}

// A nextFunc overwrites r with the next record of a file, or returns [io.EOF].
type nextFunc func(r *record) error

// A record is the makings of one event.
type record struct {
	body   []byte // valid until the next record, unless it is alone
	alone  bool   // whether it is its own batch, and so need not be copied
	header event.Header
	piece  int // from 1, or 0 if it is whole
	after  position
}

// emptyFile returns the one event by which an empty file shows that it came.
func emptyFile() nextFunc {
	var end error
	return func(r *record) (err error) {
		*r, err, end = record{}, end, io.EOF
		return err
	}
}

// A batch is the memory in which events are gathered.
type batch struct {
	events  []event.Event
	bodies  []byte
	headers event.Headers
}

// fill returns up to limit events, and the position after them. There may be
// events as well as an error.
func (b *batch) fill(next nextFunc, limit int, common event.Headers) (_ []event.Event, after position, err error) {
	b.events, b.bodies, b.headers = b.events[:0], b.bodies[:0], b.headers[:0]
	var r record
	for len(b.events) < limit && len(b.bodies) < batchBytes {
		if err = next(&r); err != nil {
			break
		}
		first := len(b.headers)
		if r.header.Key != "" {
			b.headers = append(b.headers, r.header)
		}
		if r.piece > 0 {
			b.headers = append(b.headers, event.Header{Key: lines.SplitHeader, Value: strconv.Itoa(r.piece)})
		}
		b.headers = append(b.headers, common...)
		b.events, after = append(b.events, event.Event{Headers: b.headers[first:], Body: r.body}), r.after
		if r.alone {
			b.events[0].Headers = slices.Clone(b.headers)
			return b.events, after, nil
		}
		b.bodies = append(b.bodies, r.body...)
	}
	b.detach()
	return b.events, after, err
}

// detach cuts the events' bodies from one new allocation, and their headers from
// another. Until then only their lengths are right.
func (b *batch) detach() {
	bodies, headers := b.bodies, slices.Clone(b.headers)
	if len(bodies) > 2*batchBytes {
		b.bodies = nil // too large to copy, or to keep
	} else {
		bodies = slices.Clone(bodies)
	}
	for i := range b.events {
		e := &b.events[i]
		size, count := len(e.Body), len(e.Headers)
		*e = event.Event{Body: bodies[:size:size]}
		if count > 0 {
			e.Headers = headers[:count:count]
		}
		bodies, headers = bodies[size:], headers[count:]
	}
}
