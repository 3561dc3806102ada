package interceptor

import (
	"strings"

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

// headerValue copies part of a body. Both RPC formats need headers in UTF-8.
func headerValue(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }
