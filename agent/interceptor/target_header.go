package interceptor

import (
	"example.com/millrace/agent/internal/jsonscan"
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

// wants reports whether the header should be set on e.
func (t *target) wants(e *event.Event) bool {
	if !t.preserve {
		return true
	}
	_, present := e.Headers.Get(t.header)
	return !present
}

// give sets the header. Call it only after wants has returned true.
func (t *target) give(e *event.Event, value string) {
	if t.preserve { // wants has found it absent
		e.Headers = append(e.Headers, event.Header{Key: t.header, Value: value})
	} else {
		e.Headers.Set(t.header, value)
	}
}

// headerValue replaces invalid UTF-8 in text, because both RPC formats need headers in UTF-8.
func headerValue(text string) string { return jsonscan.ValidUTF8(text) }
