package wire

import (
	"encoding/binary"
	"unsafe"

	"example.com/millrace/event"
)

// Lengths is the way in which a protocol writes the length before a value.
type Lengths uint8

// The first two are also the bits by which a one-byte length is shifted.
const (
	Varint  Lengths = iota // Thrift compact
	Zigzag                 // Avro
	Fixed32                // Thrift binary
)

// Length reads a length or a count. A negative one fails, here or when it is
// checked against the bytes that are left.
func (c *Cursor) Length(lengths Lengths) uint64 {
	if lengths == Fixed32 {
		return uint64(c.Uint32())
	}
	n := c.Uvarint()
	if n&uint64(lengths) != 0 {
		c.Fail(Malformedf("a length or an index is negative"))
		return 0
	}
	return n >> lengths
}

// Value reads a length and that many bytes, with no capacity beyond them.
func (c *Cursor) Value(lengths Lengths) []byte {
	if n, size := shortUvarint(c.Rest()); size > 0 && lengths != Fixed32 && n&uint64(lengths) == 0 {
		c.offset += size
		return c.Bytes(n >> (lengths & 1))
	}
	return c.Bytes(c.Length(lengths))
}

// Headers fills dst with keys and values that share the message's memory. That
// is safe as long as the message does not change, since no other value covers
// the same bytes.
func (c *Cursor) Headers(dst []event.Header, lengths Lengths) {
	for {
		if lengths == Fixed32 {
			dst = c.fixedHeaders(dst)
		} else {
			dst = c.shortHeaders(dst, lengths)
		}
		if len(dst) == 0 || c.err != nil {
			return
		}
		dst[0].Key = view(c.Value(lengths))
		dst[0].Value = view(c.Value(lengths))
		dst = dst[1:]
	}
}

// Headers are most of the work of decoding, so the two loops below keep their
// position in a register. Each stops at a header that needs the general path, and
// returns the part of dst that it has not filled.

func (c *Cursor) shortHeaders(dst []event.Header, shift Lengths) []event.Header {
	shift &= 1 // tells the compiler that it is small
	message, at, unusual := c.message, c.offset, 0x80|byte(shift)
	for len(dst) > 0 && at < len(message) {
		keyEnd := at + 1 + int(message[at]>>shift)
		if keyEnd >= len(message) || (message[at]|message[keyEnd])&unusual != 0 {
			break
		}
		end := keyEnd + 1 + int(message[keyEnd]>>shift)
		if end > len(message) {
			break
		}
		dst[0] = event.Header{Key: view(message[at+1 : keyEnd]), Value: view(message[keyEnd+1 : end])}
		dst, at = dst[1:], end
	}
	c.offset = at
	return dst
}

func (c *Cursor) fixedHeaders(dst []event.Header) []event.Header {
	rest := c.Rest()
	for len(dst) > 0 {
		key, afterKey, keyOK := cutFixed(rest)
		value, afterValue, valueOK := cutFixed(afterKey)
		if !keyOK || !valueOK {
			break
		}
		dst[0] = event.Header{Key: view(key), Value: view(value)}
		dst, rest = dst[1:], afterValue
	}
	c.offset = len(c.message) - len(rest)
	return dst
}

func cutFixed(b []byte) (value, rest []byte, ok bool) {
	if len(b) < 4 {
		return nil, nil, false
	}
	n := binary.BigEndian.Uint32(b)
	b = b[4:]
	if uint64(n) > uint64(len(b)) {
		return nil, nil, false
	}
	return b[:n], b[n:], true
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
