package flumelog

import (
	"hash/crc32"
	"slices"

	"example.com/millrace/event"
)

// A batch ends once it has this many events, or its puts this many bytes.
const (
	batchEvents = 1024
	batchBytes  = 128 << 10
)

// A batch is events that share their memory.
type batch struct {
	events  []event.Event
	headers event.Headers
	bodies  []byte
	bytes   int
}

func (b *batch) full() bool { return len(b.events) >= batchEvents || b.bytes >= batchBytes }

// finish returns the events, and begins a batch of the same capacity.
func (b *batch) finish() []event.Event {
	events := b.events
	*b = batch{
		events:  make([]event.Event, 0, len(events)),
		headers: make(event.Headers, 0, min(len(b.headers), batchBytes)),
		bodies:  make([]byte, 0, min(len(b.bodies), 2*batchBytes)),
	}
	return events
}

// add copies in the event of a put's payload, unless that is damaged.
func (b *batch) add(put []byte) error {
	var message, body []byte
	var sum int64
	known, hasSum := true, false
	wellFormed := eachField(put, func(f field) {
		switch f.tag {
		case 1:
			message = f.bytes
		case 2:
			sum, hasSum = f.number, true
		default:
			known = false
		}
	})
	first := len(b.headers)
	wellFormed = wellFormed && eachField(message, func(f field) {
		if f.tag == 2 {
			body = f.bytes
		} else {
			known = known && f.tag == 1 && b.addHeader(f.bytes)
		}
	})
	switch {
	case !wellFormed || !known || body == nil:
		b.headers = b.headers[:first]
		return errMalformed
	case hasSum && sum != int64(crc32.ChecksumIEEE(body)):
		b.headers = b.headers[:first]
		return errChecksum
	}
	b.bodies = append(b.bodies, body...)
	e := event.Event{Body: slices.Clip(b.bodies[len(b.bodies)-len(body):])}
	if len(b.headers) > first {
		e.Headers = slices.Clip(b.headers[first:])
	}
	b.events = append(b.events, e)
	b.bytes += len(put)
	return nil
}

// addHeader gives a null value, which Flume 1.8 began to allow, as Flume reads
// it back: empty.
func (b *batch) addHeader(message []byte) bool {
	var key, value []byte
	known := true
	wellFormed := eachField(message, func(f field) {
		switch f.tag {
		case 1:
			key = f.bytes
		case 2:
			value = f.bytes
		default:
			known = false
		}
	})
	b.headers = append(b.headers, event.Header{Key: string(key), Value: string(value)})
	return wellFormed && known && key != nil
}
