package eventbuf_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/event"
)

func TestTheCopiesOfAnArenaAreIndependent(t *testing.T) {
	arena := eventbuf.Arena{ChunkSize: 512}
	var events []event.Event
	for size := range 100 {
		text := []byte(strings.Repeat("x", size))
		body := arena.Bytes(text)
		headers := arena.Headers(event.Headers{{Key: "k", Value: arena.Concat("v", text)}})
		events = append(events, event.Event{Body: body, Headers: headers})
		clear(text)
	}
	for _, e := range events {
		_, _ = append(e.Body, '!'), append(e.Headers, event.Header{Key: "added"})
	}
	for size, e := range events {
		text := strings.Repeat("x", size)
		assert.Equal(t, text, string(e.Body))
		assert.Equal(t, event.Headers{{Key: "k", Value: "v" + text}}, e.Headers)
	}
}
