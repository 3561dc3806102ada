package jsonbatch

import (
	"bytes"
	"strings"
)

// tighten rewrites as JSON the liberties that Gson allows and that shell scripts
// take: single quotes, bare words, comments, and raw control characters in
// strings. It leaves every other fault for the decoder to find.
func tighten(text []byte, meter Meter) ([]byte, error) {
	size := 0
	rewrite(text, func(byte) { size++ })
	if err := meter.Take(size); err != nil {
		return nil, err
	}
	strict := make([]byte, 0, size)
	rewrite(text, func(b byte) { strict = append(strict, b) })
	return strict, nil
}

// A writer takes the rewritten text.
type writer func(byte)

func (w writer) text(s string) {
	for i := range len(s) {
		w(s[i])
	}
}

const punctuation = "[]{},: \t\r\n"

func rewrite(text []byte, w writer) {
	for len(text) > 0 {
		switch first := text[0]; {
		case first == '"', first == '\'':
			text = w.quoted(text[1:], first)
		case first == '#', bytes.HasPrefix(text, []byte("//")):
			_, text, _ = bytes.Cut(text, []byte("\n"))
			w(' ')
		case bytes.HasPrefix(text, []byte("/*")):
			var closed bool
			_, text, closed = bytes.Cut(text[2:], []byte("*/"))
			if !closed {
				w('/')
			}
			w(' ')
		default:
			n := bytes.IndexAny(text, punctuation+`"\/#;=`)
			if n < 0 {
				n = len(text)
			}
			if n == 0 {
				w(first)
			} else {
				w.word(text[:n])
			}
			text = text[max(n, 1):]
		}
	}
}

// word quotes numbers too, since they end up as text.
func (w writer) word(word []byte) {
	for _, keyword := range []string{"null", "true", "false"} {
		if len(word) == len(keyword) && strings.EqualFold(string(word), keyword) {
			w.text(keyword)
			return
		}
	}
	w('"')
	for _, b := range word {
		w.plain(b)
	}
	w('"')
}

// quoted writes the string whose opening quote has been read, and returns what
// follows it.
func (w writer) quoted(text []byte, quote byte) []byte {
	w('"')
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == quote:
			w('"')
			return text[i+1:]
		case b == '\\' && i+1 < len(text):
			i++
			if text[i] != '\'' {
				w('\\')
			}
			w(text[i])
		default:
			w.plain(b)
		}
	}
	return nil
}

// plain writes a byte that stands for itself in a string.
func (w writer) plain(b byte) {
	const hex = "0123456789abcdef"
	switch {
	case b < ' ':
		w.text(`\u00`)
		w(hex[b>>4])
		w(hex[b&0xF])
	case b == '"':
		w.text(`\"`)
	default:
		w(b)
	}
}
