package jsonscan

import (
	"bytes"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// quoted reads the string that starts at the current position, and unescapes it in
// place. That is possible because no escape is shorter than its character.
func (s *Scanner) quoted(quote byte) []byte {
	mustBeUnicode := !s.lenient && s.depth == 0
	start := s.pos + 1
	s.pos = start + PlainPrefix(s.text[start:], quote, mustBeUnicode)
	end := s.pos // of the content so far
	for !s.at(quote) {
		rest := s.text[s.pos:]
		var r rune
		var size int
		switch {
		case len(rest) == 0:
			s.Want("a closing quote")
			return nil
		case rest[0] == '\\' && len(rest) > 1 && escapes[rest[1]] != 0:
			r, size = rune(escapes[rest[1]]), 2
		case rest[0] == '\\':
			r, size = s.unescape(rest)
			if size == 0 || mustBeUnicode && utf16.IsSurrogate(r) {
				s.Want("a valid escape of a whole character")
				return nil
			}
		case rest[0] < ' ' && !s.lenient:
			s.Want("an escape in place of the control character")
			return nil
		default:
			r, size = utf8.DecodeRune(rest)
			if r == utf8.RuneError && size == 1 {
				s.Want("UTF-8")
				return nil
			}
		}
		end += utf8.EncodeRune(s.text[end:], r) // which writes U+FFFD for a surrogate
		rest = rest[size:]
		n := copy(s.text[end:], rest[:PlainPrefix(rest, quote, mustBeUnicode)])
		end, s.pos = end+n, s.pos+size+n
	}
	s.pos++
	return s.text[start:end]
}

// escapes has the character for each letter that may follow a backslash.
var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

const unicodeEscapeSize = len(`\u0000`)

// unescape decodes an escape that is not in escapes. size is 0 if it is malformed.
func (s *Scanner) unescape(text []byte) (r rune, size int) {
	if s.lenient && bytes.HasPrefix(text, []byte(`\'`)) {
		return '\'', 2
	}
	r, ok := codeUnit(text)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		second, _ := codeUnit(text[unicodeEscapeSize:])
		if pair := utf16.DecodeRune(r, second); pair != utf8.RuneError {
			return pair, 2 * unicodeEscapeSize
		}
	}
	return r, unicodeEscapeSize
}

// codeUnit decodes the \uXXXX at the start of text.
func codeUnit[T string | []byte](text T) (unit rune, ok bool) {
	if len(text) < unicodeEscapeSize || string(text[:2]) != `\u` {
		return 0, false
	}
	value, err := strconv.ParseUint(string(text[2:unicodeEscapeSize]), 16, 16)
	return rune(value), err == nil
}

// Unquote returns the content of a string that [Paths.Find] has accepted. Bytes that
// are not UTF-8, and halves of surrogate pairs, become U+FFFD.
func Unquote(quoted string) string {
	quoted = ValidUTF8(quoted)
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	s := Lenient([]byte(quoted))
	return string(s.quoted('"'))
}

// ValidUTF8 replaces each run of bytes that are not UTF-8 with U+FFFD.
func ValidUTF8(text string) string {
	if utf8.ValidString(text) { // several times faster than ToValidUTF8 on valid text
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// AppendCompact appends a value that [Paths.Find] has accepted, in valid UTF-8 and with
// no white space between its tokens.
func AppendCompact(dst []byte, value string) []byte {
	f := finder{text: ValidUTF8(value)}
	start := 0
	for i := 0; i < len(f.text); {
		switch c := f.text[i]; {
		case c == '"':
			i, _ = f.quoted(i)
		case isSpace[c]:
			dst = append(dst, f.text[start:i]...)
			i++
			start = i
		default:
			i++
		}
	}
	return append(dst, f.text[start:]...)
}

// PlainPrefix counts the bytes of text before the first quote, backslash or control
// character. With asciiOnly it also stops at any byte above '~'.
func PlainPrefix[T string | []byte](text T, quote byte, asciiOnly bool) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		t := text[n : n+8]
		word := uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 |
			uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56
		// Each term sets the high bit of one kind of byte. A carry or a borrow can
		// mark other bytes too, but only after the first true mark.
		controls, quotes, backslashes := word-' '*ones, (word^uint64(quote)*ones)-ones, (word^'\\'*ones)-ones
		marks := (controls | quotes | backslashes) &^ word
		if asciiOnly {
			marks |= word | (word + ones)
		}
		if marks&highBits != 0 {
			return n + bits.TrailingZeros64(marks&highBits)/8
		}
	}
	for ; n < len(text); n++ {
		if c := text[n]; c < ' ' || c == quote || c == '\\' || c > '~' && asciiOnly {
			break
		}
	}
	return n
}
