package console

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// IsControl reports whether a terminal may act on r rather than show it: it is
// a control character, a line separator, or changes the direction of text.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// AppendEscaped appends text as one line that is safe to show. Control
// characters other than the tab, and bytes that are not UTF-8, are spelled as
// in Go.
func AppendEscaped(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case isPlain(text[0]):
			for size < len(text) && isPlain(text[size]) {
				size++
			}
			dst = append(dst, text[:size]...)
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case size == 1:
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		case IsControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

func isPlain(b byte) bool { return b >= ' ' && b <= '~' || b == '\t' }

// Escape is like [AppendEscaped] for a string.
func Escape(text string) string { return string(AppendEscaped(nil, []byte(text))) }
