package producer

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"weak"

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
	data span
	cost int         // against MaxBytes
	done func(error) // may be nil
	// position is where it was in its batch before any record was moved.
	position int32
	// senderWaits is whether its sender is waiting for the spool to write it.
	senderWaits bool
	// tracker is the Tracker that has yet to report it, or nil. Only the
	// holder of the queue's lock may use it.
	tracker *Tracker
}

func appendCallbacks(callbacks []func(error), records []record) []func(error) {
	for i := range records {
		if done := records[i].done; done != nil {
			callbacks = append(callbacks, done)
		}
	}
	return callbacks
}

// An eventSize is computed before a queue's lock is taken.
type eventSize struct {
	bytes   int  // as the client measures it
	cost    int  // against MaxBytes
	needsID bool // whether an ID header is to be added, which both figures include
}

func measure(e event.Event, idHeader string) eventSize {
	size, headers, needsID := e.Size(), len(e.Headers), false
	if idHeader != "" {
		if _, has := e.Headers.Get(idHeader); !has {
			size, headers, needsID = size+len(idHeader)+idLen, headers+1, true
		}
	}
	return eventSize{bytes: size, cost: size + eventOverhead + headers*headerOverhead, needsID: needsID}
}

// An encoder copies events into an arena, as the data of records.
type encoder struct {
	arena    arena
	idHeader string
	ids      idSource
	scratch  []byte // for the headers
}

func newEncoder(config Config) encoder {
	return encoder{arena: newArena(config.MaxBytes), idHeader: config.IDHeader, ids: newIDSource()}
}

func (c *encoder) encode(e event.Event, size eventSize) span {
	var id []byte
	if size.needsID {
		id = c.ids.next()
	}
	headers := appendHeaders(c.scratch[:0], e.Headers, c.idHeader, id)
	if cap(headers) <= largestPage {
		c.scratch = headers
	}
	return c.arena.store(headers, e.Body)
}

// release frees the data of records, and returns their total cost.
func (c *encoder) release(records []record) (cost int) {
	for i := range records {
		cost += records[i].cost
		c.arena.release(records[i].data)
	}
	return cost
}

// appendHeaders encodes the start of a record, with one more header if id is not
// empty.
func appendHeaders(dst []byte, headers event.Headers, idHeader string, id []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(headers)+min(len(id), 1)))
	for _, h := range headers {
		dst = appendField(appendField(dst, h.Key), h.Value)
	}
	if len(id) > 0 {
		dst = appendField(appendField(dst, idHeader), id)
	}
	return dst
}

func appendField[T string | []byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// slabSize is the memory that a decoder takes at a time for header strings.
const slabSize = 16 << 10

// A decoder turns records back into events.
//
// A client may keep any string that it is given, so strings cannot point into
// pages, which are reused. A string that equals the one at the same position in the
// previous event is shared. The others are cut from slabs that are written only once.
type decoder struct {
	events  []event.Event
	headers event.Headers
	last    event.Headers
	slab    strings.Builder
	joined  []byte // the records that cross a page boundary
}

// A weakDecoder keeps a decoder between uses, until the garbage collector wants it.
// A decoder can grow as large as an event, so an idle goroutine must not hold one,
// and a sync.Pool would keep one for each processor.
type weakDecoder struct{ last weak.Pointer[decoder] }

func (w *weakDecoder) get() *decoder {
	d := w.last.Value()
	if d == nil {
		d = new(decoder)
		w.last = weak.Make(d)
	}
	return d
}

// decode returns events whose bodies point into pages or into d. They are valid
// until reset.
func (d *decoder) decode(records []record) []event.Event {
	d.growJoined(records)
	var (
		headers event.Headers
		encoded []byte // the encoding of headers
	)
	for i := range records {
		data := d.bytesOf(records[i].data)
		// Neighbours often have the same headers, and one comparison finds that.
		if i == 0 || !bytes.HasPrefix(data, encoded) {
			headers, encoded = d.readHeaders(data)
		}
		data = data[len(encoded):]
		e := event.Event{}
		if start := len(d.headers); len(headers) > 0 {
			d.headers = append(d.headers, headers...)
			e.Headers = slices.Clip(d.headers[start:])
		}
		if len(data) > 0 {
			e.Body = data
		}
		d.events = append(d.events, e)
	}
	return d.events
}

func (d *decoder) growJoined(records []record) {
	size := 0
	for i := range records {
		if _, ok := records[i].data.whole(); !ok {
			size += records[i].data.length
		}
	}
	d.joined = slices.Grow(d.joined[:0], size)
}

func (d *decoder) bytesOf(s span) []byte {
	if data, ok := s.whole(); ok {
		return data
	}
	start := len(d.joined)
	for _, part := range s.parts {
		d.joined = append(d.joined, part...)
	}
	return slices.Clip(d.joined[start:])
}

// readHeaders returns the headers that data starts with, valid until the next
// call, and their part of data.
func (d *decoder) readHeaders(data []byte) (headers event.Headers, encoded []byte) {
	count, n := binary.Uvarint(data)
	rest := data[n:]
	for i := range int(count) {
		if i == len(d.last) {
			d.last = append(d.last, event.Header{})
		}
		h := &d.last[i]
		rest = d.readField(&h.Value, d.readField(&h.Key, rest))
	}
	return d.last[:count], data[:len(data)-len(rest)]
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

// appendCopies appends to events copies of the records that share no memory.
func appendCopies(events []event.Event, records []record) []event.Event {
	for _, e := range new(decoder).decode(records) {
		events = append(events, e.Clone())
	}
	return events
}
