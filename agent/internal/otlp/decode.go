package otlp

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"strconv"
	"time"

	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
)

const (
	chunkSize   = 32 << 10
	headerBytes = eventbuf.HeaderSize
	eventBytes  = 96 // of an event.Event, in a slice that has doubled
)

// A Meter is asked before memory is used, and refuses with an error.
type Meter interface{ Take(bytes int) error }

// Decode returns an event for each record of an ExportLogsServiceRequest. The events share
// no memory with request. If they did, a channel would hold memory that it does not count,
// such as a large unknown field.
func Decode(request []byte, meter Meter) ([]event.Event, error) {
	d := decoder{meter: meter, arena: eventbuf.Arena{ChunkSize: min(len(request), chunkSize)}}
	d.take(3 * d.arena.ChunkSize)
	for f := range d.fields(request) {
		if f.tag == requestResourceLogs {
			d.group(f.bytes, headerResourceSchema, d.resource, d.scopeLogs)
		}
	}
	if d.err != nil {
		return nil, d.err
	}
	return d.events, nil
}

type decoder struct {
	parser
	meter  Meter
	arena  eventbuf.Arena
	events []event.Event

	// headers has those of the current resource, then its scope, and then its record.
	// types has the members of their headerTypes so far, and size is their memory.
	headers event.Headers
	types   []byte
	size    int

	scratch    []byte
	scratchMax int // what the meter has allowed for it
}

// A checkpoint is the state to return to after a resource, a scope or a record.
type checkpoint struct{ headers, types, size int }

func (d *decoder) checkpoint() checkpoint { return checkpoint{len(d.headers), len(d.types), d.size} }

func (d *decoder) reset(m checkpoint) {
	d.headers, d.types, d.size = d.headers[:m.headers], d.types[:m.types], m.size
}

// take reports whether the memory may be used.
func (d *decoder) take(bytes int) bool {
	if d.err == nil {
		d.err = d.meter.Take(bytes)
	}
	return d.err == nil
}

// emptyScratch returns the scratch buffer, and takes memory for the text of size bytes of protobuf.
func (d *decoder) emptyScratch(size int) []byte {
	if need := size * eventjson.MaxExpansion; need > d.scratchMax {
		d.take(need - d.scratchMax)
		d.scratchMax = need
	}
	return d.scratch[:0]
}

func (d *decoder) add(name, value string) {
	d.headers = append(d.headers, event.Header{Key: name, Value: value})
	d.size += headerBytes + len(name) + len(value)
}

// copy returns "" if there is no memory.
func (d *decoder) copy(prefix string, text []byte) string {
	if !d.take(len(prefix) + len(text)) {
		return ""
	}
	return d.arena.Concat(prefix, text)
}

func (d *decoder) addText(name string, text []byte) {
	if len(text) > 0 {
		d.add(name, d.copy("", text))
	}
}

func (d *decoder) addNumber(name string, number uint64) {
	if number != 0 {
		var digits [20]byte
		d.addText(name, strconv.AppendUint(digits[:0], number, 10))
	}
}

// addID leaves out an id of zeros, which means that there is none.
func (d *decoder) addID(name string, id []byte) {
	if len(bytes.TrimLeft(id, "\x00")) > 0 {
		d.scratch = d.emptyScratch(len(id))
		if d.err == nil {
			d.scratch = hex.AppendEncode(d.scratch, id)
			d.addText(name, d.scratch)
		}
	}
}

// text returns a value's text, which is valid until the next call.
func (d *decoder) text(value field) ([]byte, valueType) {
	if value.tag == valueString {
		return value.bytes, typeString
	}
	scratch := d.emptyScratch(len(value.bytes))
	if d.err != nil {
		return nil, typeEmpty
	}
	text, as := d.appendText(scratch, value)
	d.scratch = text
	return text, as
}

func (d *decoder) addAttribute(prefix string, keyValue []byte) {
	key, value := d.pair(keyValue)
	if prefix == "" && isReserved(key) {
		prefix = escapePrefix
	}
	text, as := d.text(value)
	d.take(3 * headerBytes) // its place in d.headers as that grows, and in the event
	name := d.copy(prefix, key)
	d.add(name, d.copy("", text))
	if as != typeString && d.take(len(name)*eventjson.MaxExpansion) {
		d.types = append(eventjson.AppendString(append(d.types, ','), name), `:"`...)
		d.types = append(append(d.types, as...), '"')
	}
}

func (d *decoder) scopeLogs(group []byte) { d.group(group, headerScopeSchema, d.scope, d.record) }

// group reads a ResourceLogs or a ScopeLogs. Its items come last, wherever they were written.
func (d *decoder) group(group []byte, schemaHeader string, owner, item func([]byte)) {
	defer d.reset(d.checkpoint())
	for f := range d.fields(group) {
		switch f.tag {
		case groupOwner:
			d.take(4 * 2 * headerBytes) // an owner's own fields, as often as it is repeated
			owner(f.bytes)
		case groupSchema:
			d.take(2 * headerBytes)
			d.addText(schemaHeader, f.bytes)
		}
	}
	for f := range d.fields(group) {
		if f.tag == groupItems {
			item(f.bytes)
		}
	}
}

// A fieldTable has the last value of each field of a resource, a scope or a record.
type fieldTable [recordEventName>>3 + 1]field // by number

func (t *fieldTable) get(tag tag) *field { return &t[tag>>3] }

// read adds the message's attributes as headers, and puts its other fields in own.
func (d *decoder) read(own *fieldTable, message []byte, s schema, attributes tag, prefix string) {
	for f := range d.fields(message) {
		switch {
		case f.tag == attributes:
			d.addAttribute(prefix, f.bytes)
		case s.byTag(f.tag) != nil:
			*own.get(f.tag) = f
		}
	}
}

func (d *decoder) addDropped(name string, count *field) {
	d.addNumber(name, uint64(uint32(count.number)))
}

func (d *decoder) resource(resource []byte) {
	var own fieldTable
	d.read(&own, resource, resourceSchema, resourceAttributes, ResourcePrefix)
	d.addDropped(headerResourceDropped, own.get(resourceDropped))
	if own.get(resourceEntities).tag != 0 {
		d.scratch = d.appendJSON(d.emptyScratch(2*len(resource)), resource, entitiesSchema)
		d.addText(headerResourceEntities, d.scratch)
	}
}

func (d *decoder) scope(scope []byte) {
	var own fieldTable
	d.read(&own, scope, scopeSchema, scopeAttributes, scopePrefix)
	d.addText(headerScopeName, own.get(scopeName).bytes)
	d.addText(headerScopeVersion, own.get(scopeVersion).bytes)
	d.addDropped(headerScopeDropped, own.get(scopeDropped))
}

func (d *decoder) record(record []byte) {
	shared := d.checkpoint()
	var own fieldTable
	d.read(&own, record, recordSchema, recordAttributes, "")
	d.addTimes(own.get(recordTime).number, own.get(recordObservedTime).number)
	d.addSeverity(severity{int32(own.get(recordSeverityNumber).number), d.copy("", own.get(recordSeverityText).bytes)})
	d.addID(headerTraceID, own.get(recordTraceID).bytes)
	d.addID(headerSpanID, own.get(recordSpanID).bytes)
	d.addText(headerEventName, own.get(recordEventName).bytes)
	d.addNumber(headerFlags, own.get(recordFlags).number)
	d.addDropped(headerDropped, own.get(recordDropped))
	if len(d.types) > 0 {
		d.add(headerTypes, d.copy("{", append(d.types, '}')[1:]))
	}

	value := d.value(own.get(recordBody).bytes)
	body, as := value.bytes, typeBytes
	if value.tag != valueBytes {
		body, as = d.text(value)
	}
	if as != typeString {
		d.add(headerBodyType, string(as))
	}
	// The text of a resource is shared here, but takes space in a channel for each event.
	const mostOwnFields = 13
	if d.take(eventBytes + shared.size + mostOwnFields*headerBytes + len(body)) {
		d.events = append(d.events, event.Event{Body: d.arena.Bytes(body), Headers: d.arena.Headers(d.headers)})
	}
	d.reset(shared)
}

// addTimes gives every event a timestamp, since paths with dates need one.
func (d *decoder) addTimes(happened, observed uint64) {
	if happened == 0 && observed == 0 {
		observed = uint64(time.Now().UnixNano())
	}
	var digits [20]byte
	d.addText(headerTimestamp, strconv.AppendUint(digits[:0], cmp.Or(happened, observed)/nanosPerMilli, 10))
	d.addNumber(headerTime, happened)
	d.addNumber(headerObservedTime, observed)
}

func (d *decoder) addSeverity(s severity) {
	level := s.level()
	if level != "" {
		d.add(headerLevel, level)
	}
	if s != severityOf(level) {
		d.add(headerSeverityNumber, strconv.Itoa(int(s.number)))
		if s.text != "" {
			d.add(headerSeverityText, s.text)
		}
	}
}
