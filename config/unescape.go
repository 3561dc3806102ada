package config

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An unescaper resolves the escapes of one entry and records any problem.
type unescaper struct {
	dropped bool
	problem string
}

func (u *unescaper) unescape(text string) string {
	var b strings.Builder
	for u.problem == "" {
		plain, escape, _ := strings.Cut(text, `\`)
		b.WriteString(plain)
		if escape == "" {
			break
		}
		text = escape[1:]
		switch c := escape[0]; c {
		case 't':
			b.WriteByte('\t')
		case 'n':
			b.WriteByte('\n')
		case 'r':
			b.WriteByte('\r')
		case 'f':
			b.WriteByte('\f')
		case 'u':
			var r rune
			r, text = u.cutRune(text)
			b.WriteRune(r)
		default:
			u.dropped = u.dropped || !strings.ContainsRune(`\=:#!`+blanks, rune(c))
			b.WriteByte(c)
		}
	}
	return b.String()
}

// cutRune reads what follows a \u: four digits, and a second escape if those
// begin a surrogate pair.
func (u *unescaper) cutRune(text string) (r rune, rest string) {
	r, rest, ok := cutHex(text)
	if !ok {
		u.problem = `\u needs four hexadecimal digits; write \\ for a backslash`
	}
	if !utf16.IsSurrogate(r) {
		return r, rest
	}
	var low rune
	if digits, ok := strings.CutPrefix(rest, `\u`); ok {
		low, rest, _ = cutHex(digits)
	}
	r = utf16.DecodeRune(r, low)
	if r == utf8.RuneError {
		u.problem = `a \u escape is half of a surrogate pair, which is not a character`
	}
	return r, rest
}

func cutHex(text string) (r rune, rest string, ok bool) {
	const digits = 4
	if len(text) < digits {
		return 0, text, false
	}
	n, err := strconv.ParseUint(text[:digits], 16, 16)
	return rune(n), text[digits:], err == nil
}
