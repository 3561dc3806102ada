package avro

import (
	"encoding/binary"

	"example.com/millrace/internal/rpc/wire"
)

// endOfBlocks ends an array or a map. Alone, it is an empty one.
const (
	endOfBlocks  = 0
	noMoreBlocks = string(rune(endOfBlocks))
)

// minItemSize is the least that an event or a map's entry can take, against
// which claimed counts are checked. Each has two fields, of at least one byte.
const minItemSize = 2

func appendCount(dst []byte, n int) []byte {
	return binary.AppendUvarint(dst, uint64(n)<<1)
}

func appendBytes[T ~string | []byte](dst []byte, value T) []byte {
	return append(appendCount(dst, len(value)), value...)
}

// A reader decodes Avro's binary encoding from an untrusted message.
type reader struct{ wire.Cursor }

func newReader(message []byte) reader { return reader{wire.NewCursor(message)} }

// nonNegative reads a long that must not be negative: a length, or the index of a
// symbol or a branch.
func (r *reader) nonNegative() uint64 { return r.Length(wire.Zigzag) }

func (r *reader) bytes() []byte { return r.Value(wire.Zigzag) }

// index reads a choice among n symbols or branches.
func (r *reader) index(n int) int {
	i := r.nonNegative()
	if i >= uint64(n) {
		r.Fail(wire.Malformedf("enum or union index %d is not below %d", i, n))
		return 0
	}
	return int(i)
}

// present reads the branch of a union of null and one other type.
func (r *reader) present() bool { return r.index(2) == 1 }

// block returns the number of items in the next block of an array or a map,
// and zero after the last.
func (r *reader) block() int {
	zigzag := r.Uvarint()
	if zigzag&1 == 0 {
		return r.Count(zigzag>>1, minItemSize)
	}
	r.nonNegative() // a negative count is followed by the block's size in bytes
	return r.Count(zigzag>>1+1, minItemSize)
}

// metadata reads a map of bytes, and gives each entry to set.
func (r *reader) metadata(set func(key, value []byte)) {
	for n := r.block(); n > 0; n = r.block() {
		for range n {
			key := r.bytes()
			set(key, r.bytes())
		}
	}
}

func (r *reader) skipMetadata() { r.metadata(func(_, _ []byte) {}) }

// eventArray reads an array of events into batch.
func (r *reader) eventArray(batch *wire.Batch) {
	for n := r.block(); n > 0; n = r.block() {
		r.events(batch, n)
	}
}

// events reads n events into batch.
func (r *reader) events(batch *wire.Batch, n int) {
	events, err := batch.AddEvents(n)
	r.Fail(err)
	for i := 0; i < len(events) && r.Err() == nil; i++ {
		e := &events[i]
		for count := r.block(); count > 0; count = r.block() {
			headers, err := batch.AddHeaders(e, count, n-i)
			r.Fail(err)
			r.Headers(headers, wire.Zigzag)
			if r.Skip(noMoreBlocks) {
				break
			}
		}
		e.Body = r.bytes()
	}
}
