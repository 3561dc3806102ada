package spool

import (
	"io"
	"strconv"

	"example.com/millrace/agent/internal/eventbuf"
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

// readBatch returns up to limit events, and the position after them. There may be
// events as well as an error.
func readBatch(buffer *eventbuf.Buffer, next nextFunc, limit int, common event.Headers) (_ []event.Event, after position, err error) {
	var r record
	var headers event.Headers
	for buffer.Len() < limit && buffer.Size() < batchBytes {
		if err = next(&r); err != nil {
			break
		}
		headers, after = headers[:0], r.after
		if r.header.Key != "" {
			headers = append(headers, r.header)
		}
		if r.piece > 0 {
			headers = append(headers, event.Header{Key: lines.SplitHeader, Value: strconv.Itoa(r.piece)})
		}
		headers = append(headers, common...)
		if r.alone {
			return []event.Event{{Headers: headers, Body: r.body}}, after, nil
		}
		buffer.Add(r.body, headers)
	}
	return buffer.Take(), after, err
}
