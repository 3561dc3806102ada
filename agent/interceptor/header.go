package interceptor

import (
	"strings"
	"sync"

	"example.com/millrace/config"
	"example.com/millrace/event"
)

// A target is a header that an interceptor sets.
type target struct {
	header   string
	preserve bool
}

func preserveKey(dst *bool) *config.Setting[bool] {
	return config.Bool(dst, "preserveExisting", "Whether a header that the event already has keeps its value.")
}

// wants reports whether e is to get the header.
func (t *target) wants(e *event.Event) bool {
	if !t.preserve {
		return true
	}
	_, present := e.Headers.Get(t.header)
	return !present
}

const (
	// slabHeaders is small because a kept event keeps its slab, and with it the
	// header values of its neighbours.
	slabHeaders = 64
	// addedHeaders leaves room for the next interceptors.
	addedHeaders = 3
)

var slabs = sync.Pool{New: func() any { return new(event.Headers) }}

// setHeader is Headers.Set without an allocation for each event: sources leave
// no room for another header, so room is cut from a slab.
func setHeader(e *event.Event, key, value string) {
	if need := len(e.Headers) + addedHeaders; len(e.Headers) == cap(e.Headers) && need <= slabHeaders/2 {
		if _, present := e.Headers.Get(key); !present {
			slab := slabs.Get().(*event.Headers)
			if len(*slab) < need {
				*slab = make(event.Headers, slabHeaders)
			}
			e.Headers, *slab = append((*slab)[:0:need], e.Headers...), (*slab)[need:]
			slabs.Put(slab)
		}
	}
	e.Headers.Set(key, value)
}

// headerValue copies part of a body. Both RPC formats need headers in UTF-8.
func headerValue(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }
