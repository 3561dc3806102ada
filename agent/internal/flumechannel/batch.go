package flumechannel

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
	message, sum, valid := twoFields(put)
	var body []byte
	b.headers = b.headers[:0]
	wellFormed := eachField(message.bytes, func(f field) {
		if f.tag == 2 {
			body = f.bytes
			return
		}
		// Flume 1.8 began to allow a null value, which it reads back as empty.
		key, value, ok := twoFields(f.bytes)
		valid = valid && ok && f.tag == 1 && key.bytes != nil
		b.headers = append(b.headers, event.Header{Key: string(key.bytes), Value: string(value.bytes)})
	})
	switch {
	case !wellFormed || !valid || body == nil:
		return errMalformed
	case sum.tag != 0 && sum.number != int64(crc32.ChecksumIEEE(body)):
		return errChecksum
	}
	b.events.Add(body, b.headers)
	b.bytes += len(put)
	return nil
}
