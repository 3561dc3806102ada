package spool

import (
	"io"
	"log/slog"
	"strconv"

	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// batchBytes ends a batch of large events early.
const batchBytes = 1 << 20

// A Format splits a file into events. It is [Lines], [Blobs] or [Avro].
type Format interface {
	// name is saved with a position, which is valid only under the same name.
	name() string
	open(f *content, from position) (nextFunc, error)
}

// content is what a format reads.
type content struct {
	io.ReaderAt
	path    string
	size    int64
	head    []byte // the first bytes
	mayGrow bool   // whether a last line with no ending should wait for one
	log     *slog.Logger
}

// from returns the bytes from offset on.
func (c *content) from(offset int64) io.Reader {
	return io.NewSectionReader(c, offset, max(c.size-offset, 0))
}

// A nextFunc overwrites r with the next record of a file, or returns [io.EOF].
type nextFunc func(r *record) error

// A record is the content of one event.
type record struct {
	body     []byte // valid until the next record, unless ownsBody is set
	ownsBody bool   // the record is sent as a batch of its own, without a copy
	header   event.Header
	piece    int // its number in a split line or blob, from 1; otherwise 0
	after    position
}

// emptyFile yields one empty record, so that the file's arrival leaves a trace.
func emptyFile() nextFunc {
	done := false
	return func(r *record) error {
		if done {
			return io.EOF
		}
		*r, done = record{}, true
		return nil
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
		if r.ownsBody {
			return []event.Event{{Headers: headers, Body: r.body}}, after, nil
		}
		buffer.Add(r.body, headers)
	}
	return buffer.Take(), after, err
}
