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

// A draft is the memory in which one record becomes an event.
type draft struct {
	body    []byte
	headers event.Headers
	clock   clock
	picks   []pick
	groups  []string
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func (d *draft) release() {
	if cap(d.body) <= maxKeptBuffer {
		drafts.Put(d)
	}
}

// Error lets a draft be the result of a [handOver].
func (*draft) Error() string { return "sloghandler: formatted record" }

// A handOver is the writer of the standard handler that formats bodies.
//
// That handler formats with no lock held, writes once, and returns the writer's
// error. The error is thus the one way to bring a line back to the goroutine that
// has its record, short of a lock around formatting or a handler for each
// goroutine, which would have to repeat every With.
type handOver struct{}

// Write returns line in a *draft.
func (handOver) Write(line []byte) (int, error) {
	d := drafts.Get().(*draft)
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
