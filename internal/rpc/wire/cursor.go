package wire

import "encoding/binary"

// A Cursor reads values out of one message without copying them. After its
// first failure every read returns a zero value, so a decoder need only check
// [Cursor.Err] where it would otherwise loop or allocate.
type Cursor struct {
	message []byte
	offset  int
	err     error
}

// NewCursor returns a cursor at the start of message.
func NewCursor(message []byte) Cursor { return Cursor{message: message} }

// Err returns the first failure.
func (c *Cursor) Err() error { return c.err }

// Fail records err, unless it is nil or there was an earlier failure.
func (c *Cursor) Fail(err error) {
	if err != nil && c.err == nil {
		c.err, c.offset = err, len(c.message)
	}
}

// Rest returns the bytes not yet read.
func (c *Cursor) Rest() []byte { return c.message[c.offset:] }

// Finish returns the first failure, counting unread bytes as one: they mean
// that a count was too low and events would be lost.
func (c *Cursor) Finish() error {
	if left := len(c.Rest()); left > 0 {
		c.Fail(Malformedf("%d extra bytes follow the end of the message", left))
	}
	return c.err
}

// errTruncated is made in advance, so that the methods that use it can be inlined.
var errTruncated = Malformedf("a value runs past the end of the message")

func (c *Cursor) failTruncated() {
	c.offset = len(c.message)
	if c.err == nil {
		c.err = errTruncated
	}
}

// Bytes returns the next n bytes, with no capacity beyond them.
func (c *Cursor) Bytes(n uint64) []byte {
	rest := c.message[c.offset:]
	if n > uint64(len(rest)) {
		c.failTruncated()
		return nil
	}
	c.offset += int(n)
	return rest[:n:n]
}

// Byte returns the next byte.
func (c *Cursor) Byte() byte {
	if c.offset == len(c.message) {
		c.failTruncated()
		return 0
	}
	c.offset++
	return c.message[c.offset-1]
}

// Skip consumes prefix if it comes next, and reports whether it did.
func (c *Cursor) Skip(prefix string) bool {
	rest := c.message[c.offset:]
	if len(rest) < len(prefix) || string(rest[:len(prefix)]) != prefix {
		return false
	}
	c.offset += len(prefix)
	return true
}

// Uint32 returns the next four bytes as a big-endian number.
func (c *Cursor) Uint32() uint32 {
	if b := c.Bytes(4); len(b) == 4 {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

// Uvarint returns the next base-128 number.
func (c *Cursor) Uvarint() uint64 {
	rest := c.message[c.offset:]
	if value, size := shortUvarint(rest); size > 0 {
		c.offset += size
		return value
	}
	value, size := binary.Uvarint(rest)
	if size <= 0 {
		c.Fail(Malformedf("a number is cut off or too long"))
		return 0
	}
	c.offset += size
	return value
}

// shortUvarint reads a number of one or two bytes. Any other has size zero.
func shortUvarint(b []byte) (value uint64, size int) {
	switch {
	case len(b) < 2:
		return 0, 0
	case b[0] < 0x80:
		return uint64(b[0]), 1
	case b[1] < 0x80:
		return uint64(b[0]&0x7f) | uint64(b[1])<<7, 2
	default:
		return 0, 0
	}
}

// Count checks a claimed number of items against the bytes that are left,
// given the least that an item can take.
func (c *Cursor) Count(claimed uint64, minItemSize int) int {
	left := uint64(len(c.message) - c.offset)
	if claimed > left || claimed*uint64(minItemSize) > left {
		c.Fail(Malformedf("%d items cannot fit in the %d bytes left", claimed, left))
		return 0
	}
	return int(claimed)
}
