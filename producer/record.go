package producer

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"example.com/millrace/event"
)

// What an event and a header count against MaxBytes beyond their bytes. These
// cover the structures that describe them, so that empty ones are bounded too.
const (
	eventOverhead  = 64
	headerOverhead = 32
)

// A record is an accepted event. It refers to none of the sender's memory, where
// even a short string may be part of a large buffer.
type record struct {
	// data has the number of headers, each key and value after its length, and
	// then the body. The numbers are varints.
	data []byte
	page *page
	cost int         // against MaxBytes
	done func(error) // may be nil
}

// A shape is what Send works out about an event before it takes the lock.
type shape struct {
	size    int  // as the client measures it
	cost    int  // against MaxBytes
	encoded int  // the length of record.data
	stamp   bool // whether it is to get an ID
}

func measure(e event.Event, idHeader string) shape {
	s := shape{size: len(e.Body), stamp: idHeader != ""}
	headers, lengths := len(e.Headers), 0
	for _, h := range e.Headers {
		s.size += len(h.Key) + len(h.Value)
		lengths += varintLen(len(h.Key)) + varintLen(len(h.Value))
		s.stamp = s.stamp && h.Key != idHeader
	}
	if s.stamp {
		headers++
		s.size += len(idHeader) + idLen
		lengths += varintLen(len(idHeader)) + varintLen(idLen)
	}
	s.cost = s.size + eventOverhead + headers*headerOverhead
	s.encoded = s.size + varintLen(headers) + lengths
	return s
}

func varintLen(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// appendEvent encodes e, with one more header if id is not empty.
func appendEvent(dst []byte, e event.Event, idHeader string, id []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(e.Headers)+min(len(id), 1)))
	for _, h := range e.Headers {
		dst = appendField(appendField(dst, h.Key), h.Value)
	}
	if len(id) > 0 {
		dst = appendField(appendField(dst, idHeader), id)
	}
	return append(dst, e.Body...)
}

func appendField[T string | []byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// slabSize is the memory that a decoder takes at a time for header strings.
const slabSize = 16 << 10

// A decoder turns records back into events.
//
// A client may keep any string that it is given, so strings cannot point into
// pages, which are reused. One that equals the last in its place is shared with
// it, and the others are cut from slabs that are written only once.
type decoder struct {
	events  []event.Event
	headers event.Headers
	last    event.Headers
	slab    strings.Builder
}

// decode returns events whose bodies point into the records. They are valid
// until reset.
func (d *decoder) decode(records []record) []event.Event {
	for i := range records {
		count, n := binary.Uvarint(records[i].data)
		data := records[i].data[n:]
		start := len(d.headers)
		for j := range int(count) {
			if j == len(d.last) {
				d.last = append(d.last, event.Header{})
			}
			h := &d.last[j]
			data = d.readField(&h.Value, d.readField(&h.Key, data))
			d.headers = append(d.headers, *h)
		}
		var e event.Event
		if end := len(d.headers); end > start {
			e.Headers = d.headers[start:end:end]
		}
		if len(data) > 0 {
			e.Body = data
		}
		d.events = append(d.events, e)
	}
	return d.events
}

// readField sets s to the first field in data, and returns the rest.
func (d *decoder) readField(s *string, data []byte) []byte {
	length, n := binary.Uvarint(data)
	field, rest := data[n:n+int(length)], data[n+int(length):]
	switch {
	case string(field) == *s:
	case len(field) > slabSize/4:
		*s = string(field)
	default:
		if d.slab.Cap()-d.slab.Len() < len(field) {
			d.slab.Reset()
			d.slab.Grow(slabSize)
		}
		start := d.slab.Len()
		d.slab.Write(field)
		*s = d.slab.String()[start:]
	}
	return rest
}

func (d *decoder) reset() {
	clear(d.events)
	clear(d.headers)
	d.events, d.headers = d.events[:0], d.headers[:0]
}

// detach appends to events copies of the records that share no memory.
func (d *decoder) detach(events []event.Event, records []record) []event.Event {
	defer d.reset()
	for _, e := range d.decode(records) {
		events = append(events, e.Clone())
	}
	return events
}
