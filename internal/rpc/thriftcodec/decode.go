package thriftcodec

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"

	"github.com/apache/thrift/lib/go/thrift"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

// The least that an item can take in either encoding, against which claimed
// counts are checked.
const (
	minEventSize = 5
	minEntrySize = 2
)

// compactTypes translates the type codes of the compact encoding. The
// library refuses to skip VOID, which stands for those that do not exist.
var compactTypes = [16]thrift.TType{
	thrift.VOID, thrift.BOOL, thrift.BOOL, thrift.BYTE, thrift.I16, thrift.I32, thrift.I64, thrift.DOUBLE,
	thrift.STRING, thrift.LIST, thrift.SET, thrift.MAP, thrift.STRUCT, thrift.UUID, thrift.VOID, thrift.VOID,
}

// A decoder reads the arguments of one call into a batch.
type decoder struct {
	wire.Cursor
	compact bool
	library *endpoint
	batch   *wire.Batch
}

// arguments reads the struct that holds the one argument of method.
func (d *decoder) arguments(method wire.Method) error {
	found := false
	for kind, id := d.field(0); kind != thrift.STOP; kind, id = d.field(id) {
		switch {
		case id != argumentField:
			d.skip(kind)
			continue
		case found:
			d.Fail(wire.Malformedf("the argument is given twice"))
		case method == wire.Append && kind == thrift.STRUCT:
			d.events(1)
		case method == wire.AppendBatch && kind == thrift.LIST:
			d.events(d.listSize())
		default:
			d.Fail(wire.Malformedf("the argument of %s has the wrong type, %s", method, kind))
		}
		found = true
	}
	if !found {
		d.Fail(wire.Malformedf("%s has no argument", method))
	}
	return d.Finish()
}

func (d *decoder) events(n int) {
	events, err := d.batch.AddEvents(n)
	d.Fail(err)
	for i := 0; i < len(events) && d.Err() == nil; i++ {
		d.event(&events[i], n-i)
	}
}

func (d *decoder) event(e *event.Event, eventsLeft int) {
	var hasHeaders, hasBody bool
	var last int16
	// Every known sender writes just the two fields, in order.
	if (d.compact && d.Skip(compactHeadersField)) || (!d.compact && d.Skip(binaryHeadersField)) {
		d.headers(e, eventsLeft)
		hasHeaders, last = true, headersField
		if (d.compact && d.Skip(compactBodyField)) || (!d.compact && d.Skip(binaryBodyField)) {
			e.Body, hasBody, last = d.Value(d.lengths()), true, bodyField
			if d.Skip(endOfStruct) {
				return
			}
		}
	}
	for kind, id := d.field(last); kind != thrift.STOP; kind, id = d.field(id) {
		switch {
		case id == headersField && kind == thrift.MAP:
			e.Headers, hasHeaders = nil, true
			d.headers(e, eventsLeft)
		case id == bodyField && kind == thrift.STRING:
			e.Body, hasBody = d.Value(d.lengths()), true
		default:
			d.skip(kind)
		}
	}
	if !hasHeaders || !hasBody {
		d.Fail(wire.Malformedf("an event lacks its headers or its body"))
	}
}

func (d *decoder) headers(e *event.Event, eventsLeft int) {
	n := d.mapSize()
	if n == 0 {
		return
	}
	headers, err := d.batch.AddHeaders(e, n, eventsLeft)
	d.Fail(err)
	d.Headers(headers, d.lengths())
}

// field reads the header of the field that follows the one numbered last.
func (d *decoder) field(last int16) (kind thrift.TType, id int16) {
	first := d.Byte()
	switch {
	case first == thrift.STOP:
		return thrift.STOP, 0
	case !d.compact:
		if b := d.Bytes(2); len(b) == 2 {
			id = int16(binary.BigEndian.Uint16(b))
		}
		return thrift.TType(first), id
	case first>>4 != 0:
		return compactTypes[first&0xf], last + int16(first>>4)
	default:
		zigzag := d.Uvarint()
		return compactTypes[first&0xf], int16(zigzag>>1) ^ -int16(zigzag&1)
	}
}

func (d *decoder) lengths() wire.Lengths {
	if d.compact {
		return wire.Varint
	}
	return wire.Fixed32
}

func (d *decoder) size() uint64 { return d.Length(d.lengths()) }

// listSize reads the header of a list of structs.
func (d *decoder) listSize() int {
	const sizeFollows = 0xf
	first := d.Byte()
	kind, size := thrift.TType(first), uint64(sizeFollows)
	if d.compact {
		kind, size = compactTypes[first&0xf], uint64(first>>4)
	}
	if size == sizeFollows {
		size = d.size()
	}
	if size > 0 && kind != thrift.STRUCT {
		d.Fail(wire.Malformedf("the events are a list of %s, not of structs", kind))
	}
	return d.Count(size, minEventSize)
}

// mapSize reads the header of a map of strings to strings.
func (d *decoder) mapSize() int {
	var key, value thrift.TType
	var size uint64
	if !d.compact {
		key, value, size = thrift.TType(d.Byte()), thrift.TType(d.Byte()), d.size()
	} else {
		size = d.size()
		if size > 0 {
			kinds := d.Byte()
			key, value = compactTypes[kinds>>4], compactTypes[kinds&0xf]
		}
	}
	if size > 0 && (key != thrift.STRING || value != thrift.STRING) {
		d.Fail(wire.Malformedf("the headers are a map of %s to %s, not of string to string", key, value))
	}
	return d.Count(size, minEntrySize)
}

// skip discards the value of an unknown field, to the library's bounded
// depth.
func (d *decoder) skip(kind thrift.TType) {
	if d.compact && kind == thrift.BOOL {
		return // the value was part of the field's header
	}
	rest := d.Rest()
	d.library.readFrom(rest)
	d.Fail(malformed(thrift.SkipDefaultDepth(inMemory, d.library.skipper, kind)))
	d.Bytes(uint64(len(rest) - d.library.in.Len()))
}

// A skipper is the library's reader, except that it skips strings. The
// library would copy each one three times, outside the server's budget.
type skipper struct {
	thrift.TProtocol
	compact bool
	in      *bytes.Buffer
}

func (s *skipper) ReadString(context.Context) (string, error) {
	d := decoder{Cursor: wire.NewCursor(s.in.Bytes()), compact: s.compact}
	d.Value(d.lengths())
	if d.Err() != nil {
		return "", io.ErrUnexpectedEOF
	}
	s.in.Next(s.in.Len() - len(d.Rest()))
	return "", nil
}
