package main

import (
	"strings"

	"example.com/millrace/config"
	"example.com/millrace/event"
)

// mask is an interceptor that hides all but the end of one header.
type mask struct {
	header string
	shown  int
}

func (m *mask) Keys() []config.Key {
	return []config.Key{
		config.String(&m.header, "header", "The header to hide.").Word().Required(),
		config.Int(&m.shown, "show", "How many characters stay visible at its end.").Default(4).Min(0),
	}
}

func (m *mask) Intercept(e *event.Event) (keep bool, err error) {
	if value, ok := e.Headers.Get(m.header); ok {
		characters := []rune(value)
		hidden := max(0, len(characters)-m.shown)
		e.Headers.Set(m.header, strings.Repeat("*", hidden)+string(characters[hidden:]))
	}
	return true, nil
}
