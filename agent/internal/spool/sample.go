package spool

import (
	"bytes"
	"errors"
	"io"
	"math"

	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/event"
)

// Split returns the events that a spool would make of a finished file with this path and
// data. There may be events as well as an error.
func (c *Config) Split(path string, data []byte) (all []event.Event, err error) {
	head := data[:min(len(data), sampleSize)]
	next, err := c.Format.open(&content{ReaderAt: bytes.NewReader(data), path: path, size: int64(len(data)), head: head, log: c.Log}, position{})
	for err == nil {
		var events []event.Event
		events, _, err = readBatch(new(eventbuf.Buffer), next, math.MaxInt, c.headers(path))
		all = append(all, events...)
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return all, err
}
