package seglog

import (
	"encoding/binary"
	"hash/crc32"

	"example.com/millrace/avro"
	"example.com/millrace/event"
)

// The offsets of the fields of a record's header.
const (
	markerAt     = 0
	firstAt      = 8
	countAt      = 16
	lengthAt     = 20
	payloadSumAt = 24
	headerSumAt  = 28
	headerSize   = 32
)

const maxPayload = 1 << 30

var be = binary.BigEndian

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// A record is one batch as it is stored: a header and then the payload. The
// methods that read the header need only that.
type record []byte

func (r record) count() int      { return int(be.Uint32(r[countAt:])) }
func (r record) size() int       { return headerSize + int(be.Uint32(r[lengthAt:])) }
func (r record) payload() []byte { return r[headerSize:] }

func (r record) span() span {
	first := be.Uint64(r[firstAt:])
	return span{first, first + uint64(r.count())}
}

func (r record) headerIntact(marker uint64) bool {
	length := be.Uint32(r[lengthAt:])
	count := be.Uint32(r[countAt:])
	return be.Uint64(r[markerAt:]) == marker &&
		be.Uint32(r[headerSumAt:]) == checksum(r[:headerSumAt]) &&
		be.Uint64(r[firstAt:]) < maxNumber && 0 < count && count <= length && length <= maxPayload
}

func (r record) payloadIntact() bool { return be.Uint32(r[payloadSumAt:]) == checksum(r.payload()) }

// appendRecord appends a record whose header placeRecords must complete.
func appendRecord(dst []byte, events []event.Event) ([]byte, error) {
	start := len(dst)
	dst = avro.Codec{}.AppendEvents(append(dst, make([]byte, headerSize)...), events)
	r := record(dst[start:])
	if len(r.payload()) > maxPayload {
		return nil, ErrTooLarge
	}
	be.PutUint32(r[countAt:], uint32(len(events)))
	be.PutUint32(r[lengthAt:], uint32(len(r.payload())))
	be.PutUint32(r[payloadSumAt:], checksum(r.payload()))
	return dst, nil
}

// placeRecords completes the headers of consecutive records, once their segment
// and first number are known. It returns the number after their last event.
func placeRecords(records []byte, marker, first uint64) uint64 {
	for r := record(records); len(r) > 0; r = r[r.size():] {
		be.PutUint64(r[markerAt:], marker)
		be.PutUint64(r[firstAt:], first)
		be.PutUint32(r[headerSumAt:], checksum(r[:headerSumAt]))
		first = r.span().end
	}
	return first
}
