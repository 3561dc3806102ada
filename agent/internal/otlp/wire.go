package otlp

import (
	"encoding/binary"
	"errors"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// A tag is a field's number and wire type. As in protobuf's own library, a field of the
// wrong wire type is an unknown field.
type tag uint64

const (
	varint    = tag(protowire.VarintType)
	fixed64   = tag(protowire.Fixed64Type)
	delimited = tag(protowire.BytesType)
	fixed32   = tag(protowire.Fixed32Type)
)

func (t tag) wireType() tag { return t & 7 }

// A field has a number or bytes, according to its wire type.
type field struct {
	tag    tag
	number uint64
	bytes  []byte
}

var errMalformed = errors.New("malformed protobuf")

// A parser reads messages. After its first error it reads nothing more.
type parser struct{ err error }

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// fields yields the fields of message in the order in which they were written.
func (p *parser) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := message; len(rest) > 0 && p.err == nil; {
			var f field
			size := f.read(rest)
			if size < 0 {
				p.err = errMalformed
				return
			}
			rest = rest[size:]
			if !yield(f) {
				return
			}
		}
	}
}

// last returns the value of a field that is not repeated, or the zero field.
func (p *parser) last(message []byte, t tag) (found field) {
	for f := range p.fields(message) {
		if f.tag == t {
			found = f
		}
	}
	return found
}

// read returns the size of the field at the start of b, or -1.
func (f *field) read(b []byte) int {
	t, tagSize := protowire.ConsumeVarint(b)
	if tagSize < 0 || t>>3 == 0 {
		return -1
	}
	f.tag, b = tag(t), b[tagSize:]
	size := -1 // for groups too, which proto3 does not have
	switch f.tag.wireType() {
	case delimited:
		f.bytes, size = protowire.ConsumeBytes(b)
	case varint:
		f.number, size = protowire.ConsumeVarint(b)
	case fixed64:
		f.number, size = protowire.ConsumeFixed64(b)
	case fixed32:
		var number uint32
		number, size = protowire.ConsumeFixed32(b)
		f.number = uint64(number)
	}
	if size < 0 {
		return -1
	}
	return tagSize + size
}

// A writer appends fields to a message. Every tag of ours takes one byte.
type writer struct{ buf []byte }

// number writes a field of any wire type but delimited.
func (w *writer) number(t tag, n uint64) {
	w.buf = append(w.buf, byte(t))
	switch t.wireType() {
	case fixed64:
		w.buf = binary.LittleEndian.AppendUint64(w.buf, n)
	case fixed32:
		w.buf = binary.LittleEndian.AppendUint32(w.buf, uint32(n))
	default:
		w.buf = binary.AppendUvarint(w.buf, n)
	}
}

func (w *writer) numberIfSet(t tag, n uint64) {
	if n != 0 {
		w.number(t, n)
	}
}

func (w *writer) bytes(t tag, b []byte) {
	w.buf = append(binary.AppendUvarint(append(w.buf, byte(t)), uint64(len(b))), b...)
}

func (w *writer) text(t tag, text string) {
	w.buf = append(binary.AppendUvarint(append(w.buf, byte(t)), uint64(len(text))), text...)
}

// begin starts a delimited field whose size is not known yet. Pass its result to end.
func (w *writer) begin(t tag) (start int) {
	w.buf = append(w.buf, byte(t), 0)
	return len(w.buf)
}

// end writes the size, and moves the content if that takes more than one byte.
func (w *writer) end(start int) {
	size := len(w.buf) - start
	if extra := protowire.SizeVarint(uint64(size)) - 1; extra > 0 {
		w.buf = append(w.buf, make([]byte, extra)...)
		copy(w.buf[start+extra:], w.buf[start:])
	}
	binary.PutUvarint(w.buf[start-1:], uint64(size))
}
