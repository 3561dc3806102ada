package avrofile

import (
	"errors"
	"fmt"

	"example.com/millrace/internal/rpc/wire"
)

// A null takes no bytes, so a few bytes could declare any number of values. A block
// may hold spareValues, and valuesPerByte more for each of its bytes.
const (
	spareValues   = 1 << 12
	valuesPerByte = 64
	maxDepth      = 10_000
)

var (
	errTooDeep = fmt.Errorf("values are nested more than %d deep", maxDepth)
	errTooMany = errors.New("the record has too many zero-length values, such as nulls")
)

// A scanner finds where values end, without decoding them.
type scanner struct {
	wire.Cursor
	budget int64 // values
}

func newScanner(block []byte) scanner {
	return scanner{wire.NewCursor(block), spareValues + valuesPerByte*int64(len(block))}
}

// Check returns an error unless record is exactly one value of the schema.
func (s *Schema) Check(record []byte) error {
	scan := newScanner(record)
	scan.skip(s.root, 0)
	return scan.Finish()
}

func (s *scanner) skip(t *shape, depth int) {
	s.budget--
	if s.budget < 0 {
		s.Fail(errTooMany)
	} else if depth > maxDepth {
		s.Fail(errTooDeep)
	}
	if s.Err() != nil {
		return
	}
	switch t.kind {
	case fixed:
		s.Bytes(t.size)
	case varint:
		before := len(s.Rest())
		s.Uvarint()
		if uint64(before-len(s.Rest())) > t.size {
			s.Fail(errors.New("a number is too large for an int"))
		}
	case symbol:
		if index := s.Length(wire.Zigzag); index >= t.size {
			s.Fail(fmt.Errorf("index %d is out of range for an enum of %d symbols", index, t.size))
		}
	case sized:
		s.Value(wire.Zigzag)
	case sequence:
		for i := 0; i < len(t.parts) && s.Err() == nil; i++ {
			s.skip(t.parts[i], depth+1)
		}
	case union:
		if branch := s.Length(wire.Zigzag); branch < uint64(len(t.parts)) {
			s.skip(t.parts[branch], depth+1)
		} else {
			s.Fail(fmt.Errorf("index %d is out of range for a union of %d types", branch, len(t.parts)))
		}
	case repeated:
		s.skipItems(t.parts[0], depth+1)
	}
}

func (s *scanner) skipItems(item *shape, depth int) {
	for zigzag := s.Uvarint(); zigzag != 0; zigzag = s.Uvarint() {
		if zigzag&1 == 1 {
			s.Uvarint() // a negative count is followed by a size in bytes
		}
		for n := zigzag>>1 + zigzag&1; n > 0 && s.Err() == nil; n-- {
			s.skip(item, depth)
		}
	}
}
