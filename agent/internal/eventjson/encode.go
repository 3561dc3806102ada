// Package eventjson writes and reads an event as one line of JSON, losing
// nothing:
//
//	{"headers":{"host":"web-01"},"body":"hello"}
//
// A body that is not UTF-8 goes in "body_base64" instead. If a header is not
// UTF-8, "headers_base64" follows "headers" and replaces it, with every key and
// value encoded. Readers ignore fields that they do not know.
package eventjson

import (
	"encoding/base64"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/event"
)

// MaxExpansion is the most bytes of JSON for one byte of a body.
const MaxExpansion = len(`\u0000`)

// Append appends e as a JSON object, with no newline. Control characters are
// escaped, so the text is safe on a terminal. Each of extra becomes a further
// field, which readers ignore.
func Append(dst []byte, e event.Event, extra ...event.Header) []byte {
	dst = appendObject(append(dst, `{"headers":`...), e.Headers, AppendString)
	if slices.ContainsFunc(e.Headers, isBinary) {
		dst = appendObject(append(dst, `,"headers_base64":`...), e.Headers, appendBase64)
	}
	if utf8.Valid(e.Body) {
		dst = AppendString(append(dst, `,"body":`...), e.Body)
	} else {
		dst = appendBase64(append(dst, `,"body_base64":`...), e.Body)
	}
	for _, field := range extra {
		dst = AppendString(append(dst, ','), field.Key)
		dst = AppendString(append(dst, ':'), field.Value)
	}
	return append(dst, '}')
}

func isBinary(h event.Header) bool { return !utf8.ValidString(h.Key) || !utf8.ValidString(h.Value) }

func appendObject(dst []byte, headers event.Headers, appendText func([]byte, string) []byte) []byte {
	dst = append(dst, '{')
	for i, h := range headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendText(append(appendText(dst, h.Key), ':'), h.Value)
	}
	return append(dst, '}')
}

func appendBase64[T string | []byte](dst []byte, data T) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(data)), '"')
}

// AppendString appends text as a JSON string. It writes U+FFFD for a byte that is not UTF-8.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	dst = append(dst, '"')
	for {
		n := jsonscan.PlainPrefix(text, '"', true)
		dst, text = append(dst, text[:n]...), text[n:]
		if len(text) == 0 {
			return append(dst, '"')
		}
		r, size := rune(text[0]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(string(text[:min(len(text), utf8.UTFMax)]))
		}
		dst, text = appendRune(dst, r), text[size:]
	}
}

func appendRune(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch {
	case r == '"', r == '\\':
		return append(dst, '\\', byte(r))
	case r == '\n':
		return append(dst, `\n`...)
	case r == '\r':
		return append(dst, `\r`...)
	case r == '\t':
		return append(dst, `\t`...)
	case utf16.RuneLen(r) == 1 && console.IsControl(r):
		return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
	default:
		return utf8.AppendRune(dst, r)
	}
}
