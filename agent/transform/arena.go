package transform

import (
	"bytes"
	"unsafe"
)

// An arena gives new bodies and header values their memory, with one allocation for
// many events. A block is freed once all of its events are, as a source's batch is.
type arena struct{ free []byte }

const (
	blockSize = 16 << 10
	// maxShared limits the space that is wasted at the end of a block.
	maxShared = blockSize / 8
)

func (a *arena) copyBytes(data []byte) []byte {
	n := len(data)
	if n > maxShared {
		return bytes.Clone(data)
	}
	if n > len(a.free) {
		a.free = make([]byte, blockSize)
	}
	copied := a.free[:n:n]
	a.free = a.free[copy(copied, data):]
	return copied
}

func (a *arena) copyString(text string) string {
	copied := a.copyBytes(unsafe.Slice(unsafe.StringData(text), len(text)))
	return unsafe.String(unsafe.SliceData(copied), len(copied))
}
