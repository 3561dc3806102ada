package flumechannel

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The first byte of a record, and what fills a log past its last record.
const (
	opRecord = 0x7f
	opNoop   = 0x00 // a record that Flume's integrity tool has marked as invalid
	opFill   = 0x80
)

// A record is an op, a big-endian length, and three messages that each follow
// their own length: a header, a payload and an empty footer. Every field of the
// header has a fixed width, so these offsets never vary.
const (
	lengthAt  = 1
	headerAt  = 5
	kindAt    = 7
	txAt      = 12
	orderAt   = 21
	payloadAt = 29
	// headSize covers all that parseRecord looks at.
	headSize = payloadAt + 11
)

// headerStart is the header's length, and the tag of its first field.
var headerStart = []byte{payloadAt - headerAt - 1, 0x0d}

type kind uint32

const (
	kindPut kind = iota + 1
	kindTake
	kindRollback
	kindCommit
)

// A pointer is the place of a put: its log's number, and then its offset.
type pointer uint64

func pointerTo(log uint32, offset int64) pointer { return pointer(log)<<32 | pointer(offset) }

func (p pointer) log() uint32   { return uint32(p >> 32) }
func (p pointer) offset() int64 { return int64(uint32(p)) }

// A record holds the fields of a log record that a replay needs.
type record struct {
	kind    kind
	noop    bool
	tx      int64
	order   int64 // rises with time, across all of a channel's logs
	size    int64
	payload int64   // the length of the payload, which ends a byte before the record
	target  pointer // of a put or a take
	commits kind    // of a commit: what its transaction did
}

var be, le = binary.BigEndian, binary.LittleEndian

// parseRecord reads the record that data begins with, from at most headSize
// bytes. Only bodies have checksums, so it goes by the fixed bytes and by the
// agreement of the two lengths.
func parseRecord(data []byte) (r record, ok bool) {
	if len(data) <= payloadAt || data[0] != opRecord && data[0] != opNoop ||
		data[headerAt] != headerStart[0] || data[headerAt+1] != headerStart[1] ||
		data[txAt-1] != 0x11 || data[orderAt-1] != 0x19 {
		return r, false
	}
	length, n := protowire.ConsumeVarint(data[payloadAt:])
	r = record{
		kind: kind(le.Uint32(data[kindAt:])), noop: data[0] == opNoop,
		tx: int64(le.Uint64(data[txAt:])), order: int64(le.Uint64(data[orderAt:])),
		size: headerAt + int64(be.Uint32(data[lengthAt:])), payload: int64(length),
	}
	if n < 0 || length > math.MaxInt32 || r.size != payloadAt+int64(n)+r.payload+1 {
		return r, false
	}
	switch payload := data[payloadAt+n:]; {
	case r.kind == kindTake && length == 10 && len(payload) >= 10:
		r.target = pointerTo(le.Uint32(payload[1:]), int64(le.Uint32(payload[6:])))
		return r, payload[0] == 0x0d && payload[5] == 0x15
	case r.kind == kindCommit && length == 5 && len(payload) >= 5:
		r.commits = kind(le.Uint32(payload[1:]))
		return r, payload[0] == 0x0d && (r.commits == kindPut || r.commits == kindTake)
	}
	return r, r.kind == kindPut && length >= minPutPayload || r.kind == kindRollback && length == 0
}

// minPutPayload is the payload of an empty event, without the checksum that Flume 1.4
// added.
const minPutPayload = 4
