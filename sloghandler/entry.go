package sloghandler

import (
	"bytes"
	"strconv"
	"sync"
	"time"

	"example.com/millrace/event"
)

// maxKeptBuffer is the largest buffer worth keeping for the next line.
const maxKeptBuffer = 64 << 10

// An entry is the memory in which one record becomes an event.
type entry struct {
	body    []byte
	headers event.Headers
	clock   clock
	best    []match
	groups  []string
}

var entries = sync.Pool{New: func() any { return new(entry) }}

func (d *entry) release() {
	if cap(d.body) <= maxKeptBuffer {
		entries.Put(d)
	}
}

// Error lets a [captureWriter] return an entry as its error.
func (*entry) Error() string { return "sloghandler: formatted record" }

// A captureWriter is the writer of the standard handler that formats bodies.
//
// That handler formats with no lock held, writes once, and returns the writer's
// error. The error is thus the only way to pass a line back to the goroutine that
// has its record, other than a lock around formatting or a handler for each
// goroutine, which would have to repeat every With.
type captureWriter struct{}

// Write returns line in a *entry.
func (captureWriter) Write(line []byte) (int, error) {
	d := entries.Get().(*entry)
	d.body = append(d.body[:0], bytes.TrimSuffix(line, []byte("\n"))...)
	return len(line), d
}

// A clock makes timestamp headers, and allocates once a millisecond at most.
type clock struct {
	millis int64
	text   string
}

// header returns the header for t, or for now if t is zero.
func (c *clock) header(t time.Time) event.Header {
	if t.IsZero() {
		t = time.Now()
	}
	if millis := t.UnixMilli(); millis != c.millis || c.text == "" {
		c.millis, c.text = millis, strconv.FormatInt(millis, 10)
	}
	return event.Header{Key: TimestampHeader, Value: c.text}
}
