package flumelog

import (
	"hash/crc32"
	"slices"

	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/event"
)

// A batch ends once it has this many events, or its puts this many bytes.
const (
	batchEvents = 1024
	batchBytes  = 128 << 10
)

// A batch is events that share their memory.
type batch struct {
	events  eventbuf.Buffer
	headers event.Headers // of the put that is being added
	bytes   int
}

func (b *batch) full() bool { return b.events.Len() >= batchEvents || b.bytes >= batchBytes }

// finish returns the events, which the caller may keep, and begins the next batch.
func (b *batch) finish() []event.Event {
	b.bytes = 0
	return slices.Clone(b.events.Take())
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
	b.headers = b.headers[:0]
	wellFormed = wellFormed && eachField(message, func(f field) {
		if f.tag == 2 {
			body = f.bytes
		} else {
			known = known && f.tag == 1 && b.addHeader(f.bytes)
		}
	})
	switch {
	case !wellFormed || !known || body == nil:
		return errMalformed
	case hasSum && sum != int64(crc32.ChecksumIEEE(body)):
		return errChecksum
	}
	b.events.Add(body, b.headers)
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
