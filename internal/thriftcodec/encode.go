package thriftcodec

import (
	"encoding/binary"

	"github.com/apache/thrift/lib/go/thrift"

	"example.com/millrace/event"
)

// Field numbers from the IDL.
const (
	argumentField = 1
	headersField  = 1
	bodyField     = 2
)

// compactNextField is the high half of a compact field header whose number is
// one more than the last.
const compactNextField = 1 << 4

func appendCompactEvent(dst []byte, e *event.Event) []byte {
	dst = append(dst, compactNextField|thrift.COMPACT_MAP)
	dst = binary.AppendUvarint(dst, uint64(len(e.Headers)))
	if len(e.Headers) > 0 {
		dst = append(dst, thrift.COMPACT_BINARY<<4|thrift.COMPACT_BINARY)
	}
	for i := range e.Headers {
		dst = appendCompactBytes(dst, e.Headers[i].Key)
		dst = appendCompactBytes(dst, e.Headers[i].Value)
	}
	dst = append(dst, compactNextField|thrift.COMPACT_BINARY)
	return append(appendCompactBytes(dst, e.Body), thrift.STOP)
}

func appendCompactBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func appendBinaryEvent(dst []byte, e *event.Event) []byte {
	dst = append(dst, thrift.MAP, 0, headersField, thrift.STRING, thrift.STRING)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(e.Headers)))
	for i := range e.Headers {
		dst = appendBinaryBytes(dst, e.Headers[i].Key)
		dst = appendBinaryBytes(dst, e.Headers[i].Value)
	}
	dst = append(dst, thrift.STRING, 0, bodyField)
	return append(appendBinaryBytes(dst, e.Body), thrift.STOP)
}

func appendBinaryBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}
