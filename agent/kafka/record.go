package kafka

import (
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/avro"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// The event headers that the Kafka components read or set.
const (
	headerKey       = "key"
	headerTopic     = "topic"
	headerPartition = "partition"
	headerOffset    = "offset"
	headerTimestamp = "timestamp"
	// headerMalformed marks an event whose body is a record that should have been
	// in Flume's format and was not.
	headerMalformed = "kafka.malformed"
)

// A format describes how events are converted to records and back.
type format struct {
	// wrapped is whether a record's value is a whole event in Avro, or only its body.
	wrapped bool
	// copied lists the headers that are copied between events and records.
	copied []headerPair
	// timestampHeader, if set, names the header that gives a produced record's timestamp.
	timestampHeader string
	// origin is whether consumed events get the timestamp, partition and offset headers, and
	// the topic in topicHeader if that is set.
	origin      bool
	topicHeader string

	log       *slog.Logger
	malformed *atomic.Int64
}

type headerPair struct{ event, record string }

func headerPairs(props config.Properties) (pairs []headerPair) {
	for _, name := range slices.Sorted(maps.Keys(props)) {
		pairs = append(pairs, headerPair{event: name, record: config.TrimComment(props[name])})
	}
	return pairs
}

// size returns the approximate size of e's record, in bytes.
func (f *format) size(e *event.Event) int {
	size := len(e.Body)
	for _, h := range e.Headers {
		if f.wrapped {
			size += len(h.Key) + len(h.Value) + 2
		}
		if h.Key == headerKey {
			size += len(h.Value)
		}
	}
	for _, pair := range f.copied {
		if value, ok := e.Headers.Get(pair.event); ok {
			size += len(pair.record) + len(value) + 2
		}
	}
	return size
}

// An encoder makes records in memory that each round reuses.
type encoder struct {
	*format
	bytes   []byte
	headers []kgo.RecordHeader
}

// encode fills in r's key, value and headers, and its time if e has one.
func (c *encoder) encode(r *kgo.Record, e *event.Event) {
	switch {
	case c.wrapped:
		start := len(c.bytes)
		c.bytes = avro.AppendEvent(c.bytes, e)
		r.Value = c.bytes[start:]
	case e.Body == nil:
		r.Value = []byte{} // nil would delete the key from a compacted topic
	default:
		r.Value = e.Body
	}
	if key, ok := e.Headers.Get(headerKey); ok {
		r.Key = c.copyBytes(key)
	}
	start := len(c.headers)
	for _, pair := range c.copied {
		if value, ok := e.Headers.Get(pair.event); ok {
			c.headers = append(c.headers, kgo.RecordHeader{Key: pair.record, Value: c.copyBytes(value)})
		}
	}
	r.Headers = c.headers[start:]
	if c.timestampHeader == "" {
		return
	}
	if text, ok := e.Headers.Get(c.timestampHeader); ok {
		if millis, err := strconv.ParseInt(text, 10, 64); err == nil && millis >= 0 && millis <= maxMillis {
			r.Timestamp = time.UnixMilli(millis)
		} else {
			c.log.Warn("the timestamp header is not a time in milliseconds; using the current time", "header", c.timestampHeader)
		}
	}
}

// maxMillis is the last time that fits in 64 bits of nanoseconds.
const maxMillis = (1<<63 - 1) / 1_000_000

// copyBytes copies text into the buffer. The result is never nil, because Kafka
// distinguishes empty from null.
func (c *encoder) copyBytes(text string) []byte {
	if text == "" {
		return []byte{}
	}
	c.bytes = append(c.bytes, text...)
	return c.bytes[len(c.bytes)-len(text):]
}

// A decoder converts records of one partition to events. The events share a few allocations,
// and their bodies alias the records' values.
type decoder struct {
	*format
	text      strings.Builder
	partition string
	millis    int64
	timestamp string // of millis
}

// maxSlabHeaders limits the memory wasted when later events have fewer headers than
// expected.
const maxSlabHeaders = 8192

func (f *format) decode(records []*kgo.Record) []event.Event {
	d := decoder{format: f}
	if f.origin {
		d.partition = strconv.Itoa(int(records[0].Partition))
		d.text.Grow(12 * len(records))
	}
	events := make([]event.Event, len(records))
	var spare event.Headers
	for i, r := range records {
		e := d.event(r, spare)
		n := len(e.Headers)
		if n <= cap(spare) {
			spare = spare[n:n]
		} else { // they did not fit, so allocate for the remaining events, assuming as many each
			spare = make(event.Headers, 0, min(n*(len(records)-i-1), maxSlabHeaders))
		}
		events[i] = event.Event{Headers: slices.Clip(e.Headers), Body: slices.Clip(e.Body)}
	}
	return events
}

func (d *decoder) event(r *kgo.Record, spare event.Headers) event.Event {
	e := event.Event{Headers: spare, Body: r.Value}
	if d.wrapped {
		if inner, err := avro.DecodeEvent(r.Value, spare); err == nil {
			e = inner
		} else {
			e.Headers = append(e.Headers, event.Header{Key: headerMalformed, Value: "true"})
			d.malformed.Add(1)
			d.log.Warn("a record is not in Flume's format; delivering it unchanged with the header "+headerMalformed,
				"topic", r.Topic, "partition", r.Partition, "offset", r.Offset, "error", err)
		}
	}
	for _, pair := range d.copied {
		for _, h := range r.Headers {
			if h.Key == pair.record {
				e.Headers.Set(pair.event, d.copyString(h.Value))
			}
		}
	}
	if d.origin {
		e.Headers = d.addOrigin(e.Headers, r)
	}
	if r.Key != nil {
		e.Headers.Set(headerKey, d.copyString(r.Key))
	}
	return e
}

// addOrigin adds r's timestamp, topic, partition and offset, unless those headers are
// already set.
func (d *decoder) addOrigin(headers event.Headers, r *kgo.Record) event.Headers {
	if millis := r.Timestamp.UnixMilli(); millis != d.millis || d.timestamp == "" {
		d.millis, d.timestamp = millis, d.number(millis)
	}
	had := headers
	for _, h := range [...]event.Header{
		{Key: headerTimestamp, Value: d.timestamp},
		{Key: d.topicHeader, Value: r.Topic},
		{Key: headerPartition, Value: d.partition},
		{Key: headerOffset, Value: d.number(r.Offset)},
	} {
		if _, ok := had.Get(h.Key); !ok && h.Key != "" {
			headers = append(headers, h)
		}
	}
	return headers
}

func (d *decoder) number(n int64) string {
	var digits [20]byte
	return d.copyString(strconv.AppendInt(digits[:0], n, 10))
}

func (d *decoder) copyString(text []byte) string {
	d.text.Write(text)
	return d.text.String()[d.text.Len()-len(text):]
}
