package eventbuf

import (
	"cmp"
	"unsafe"

	"example.com/millrace/event"
)

// HeaderSize is the memory of an [event.Header], besides its text.
const HeaderSize = int(unsafe.Sizeof(event.Header{}))

const defaultChunkSize = 16 << 10

// An Arena copies the parts of events into shared chunks, which saves an allocation for
// each. A chunk is freed once all of its parts are. The zero Arena is ready to use.
type Arena struct {
	// ChunkSize is in bytes. Zero means 16 KiB.
	ChunkSize int

	bytes   []byte // the free space of the current chunk
	headers event.Headers
}

// Bytes returns a copy of data.
func (a *Arena) Bytes(data []byte) []byte {
	return append(reserve(&a.bytes, len(data), a.chunkSize()), data...)
}

// Concat returns a copy of prefix and rest, as one string.
func (a *Arena) Concat(prefix string, rest []byte) string {
	text := reserve(&a.bytes, len(prefix)+len(rest), a.chunkSize())
	text = append(append(text, prefix...), rest...)
	return unsafe.String(unsafe.SliceData(text), len(text)) // nothing else can reach these bytes
}

// Headers returns a copy of headers, which shares their text.
func (a *Arena) Headers(headers event.Headers) event.Headers {
	return append(reserve(&a.headers, len(headers), a.chunkSize()/HeaderSize), headers...)
}

func (a *Arena) chunkSize() int { return cmp.Or(a.ChunkSize, defaultChunkSize) }

// reserve returns an empty slice with a capacity of exactly n items, from *free or else
// from a new chunk of chunkItems.
func reserve[S ~[]E, E any](free *S, n, chunkItems int) S {
	if n > chunkItems/8 { // it gets memory of its own, so that little of a chunk is wasted
		return make(S, 0, n)
	}
	if n > len(*free) {
		*free = make(S, chunkItems)
	}
	reserved := (*free)[:0:n]
	*free = (*free)[n:]
	return reserved
}
