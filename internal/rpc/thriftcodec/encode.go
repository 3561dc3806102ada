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

// The bytes that begin an event's fields. Compact gives the step from the last
// field's number and then the type. Binary gives the type and then the number.
const (
	compactHeadersField = "\x1b"
	compactBodyField    = "\x18"
	binaryHeadersField  = "\x0d\x00\x01"
	binaryBodyField     = "\x0b\x00\x02"
	endOfStruct         = "\x00"
)

func appendCompactEvent(dst []byte, e *event.Event) []byte {
	dst = append(dst, compactHeadersField...)
	dst = binary.AppendUvarint(dst, uint64(len(e.Headers)))
	if len(e.Headers) > 0 {
		dst = append(dst, thrift.COMPACT_BINARY<<4|thrift.COMPACT_BINARY)
	}
	for i := range e.Headers {
		dst = appendCompactBytes(dst, e.Headers[i].Key)
		dst = appendCompactBytes(dst, e.Headers[i].Value)
	}
	dst = append(dst, compactBodyField...)
	return append(appendCompactBytes(dst, e.Body), endOfStruct...)
}

func appendCompactBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func appendBinaryEvent(dst []byte, e *event.Event) []byte {
	dst = append(dst, binaryHeadersField...)
	dst = append(dst, thrift.STRING, thrift.STRING)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(e.Headers)))
	for i := range e.Headers {
		dst = appendBinaryBytes(dst, e.Headers[i].Key)
		dst = appendBinaryBytes(dst, e.Headers[i].Value)
	}
	dst = append(dst, binaryBodyField...)
	return append(appendBinaryBytes(dst, e.Body), endOfStruct...)
}

func appendBinaryBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}
