package otlp

import (
	"slices"
	"strings"

	"example.com/millrace/event"
)

const (
	chunkSize   = 32 << 10
	headerBytes = 32 // of an event.Header
	eventBytes  = 96 // of an event.Event, in a slice that has doubled
)

// An arena copies the parts of events into shared chunks, which saves an allocation for
// each. Slices of the request would be cheaper still, but a channel would then hold memory
// that it does not count, such as a large unknown field.
type arena struct {
	chunk   int // smaller than chunkSize for a small request
	text    strings.Builder
	bodies  []byte
	headers event.Headers
}

// isLarge reports whether a part gets memory of its own, so that little of a chunk is wasted.
func (a *arena) isLarge(size int) bool { return size > a.chunk/8 }

// string returns prefix and b as one string.
func (a *arena) string(prefix string, b []byte) string {
	size := len(prefix) + len(b)
	if a.isLarge(size) {
		return prefix + string(b)
	}
	if a.text.Cap()-a.text.Len() < size {
		a.text.Reset()
		a.text.Grow(a.chunk)
	}
	start := a.text.Len()
	a.text.WriteString(prefix)
	a.text.Write(b)
	return a.text.String()[start:]
}

func (a *arena) event(body []byte, headers event.Headers) event.Event {
	return event.Event{Body: carve(a, &a.bodies, body, 1), Headers: carve(a, &a.headers, headers, headerBytes)}
}

// carve copies items into the free space of *chunk.
func carve[S ~[]E, E any](a *arena, chunk *S, items S, itemSize int) S {
	if a.isLarge(len(items) * itemSize) {
		return slices.Clone(items)
	}
	if cap(*chunk)-len(*chunk) < len(items) {
		*chunk = make(S, 0, a.chunk/itemSize)
	}
	*chunk = append((*chunk)[len(*chunk):], items...)
	return slices.Clip(*chunk)
}
