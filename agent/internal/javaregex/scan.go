package javaregex

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const endOfPattern rune = -1

type flags struct{ ignoreCase, unicodeCase, multiline, dotAll, unixLines, comments bool }

// A scanner reads a pattern. It keeps its first error, and reads nothing after that.
type scanner struct {
	rest  string
	flags flags
	err   error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.rest = ""
}

// peek returns the next character that is not, under (?x), space or a comment.
func (s *scanner) peek() rune {
	for s.flags.comments {
		s.rest = strings.TrimLeft(s.rest, " \t\n\v\f\r")
		if !strings.HasPrefix(s.rest, "#") {
			break
		}
		s.rest = strings.TrimLeftFunc(s.rest, func(c rune) bool { return !strings.ContainsRune(s.terminators(), c) })
	}
	if s.rest == "" {
		return endOfPattern
	}
	c, _ := utf8.DecodeRuneInString(s.rest)
	return c
}

func (s *scanner) terminators() string {
	if s.flags.unixLines {
		return "\n"
	}
	return terminators
}

func (s *scanner) next() rune {
	s.peek()
	return s.nextRaw()
}

func (s *scanner) nextRaw() rune {
	if s.rest == "" {
		return endOfPattern
	}
	c, size := utf8.DecodeRuneInString(s.rest)
	s.rest = s.rest[size:]
	return c
}

func (s *scanner) accept(prefix string) (found bool) {
	s.peek()
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

// until returns the text before closer, and consumes both.
func (s *scanner) until(closer string) string {
	text, rest, found := strings.Cut(s.rest, closer)
	s.rest = rest
	if !found {
		s.fail(fmt.Errorf("a closing %s is missing", closer))
	}
	return text
}

var controlEscapes = map[rune]rune{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f', 'a': '\a', 'e': 0x1b}

// escapedChar returns the character for which a backslash and c stand.
func (s *scanner) escapedChar(c rune) rune {
	switch {
	case controlEscapes[c] != 0:
		return controlEscapes[c]
	case c == endOfPattern, c == 'c' && s.rest == "":
		s.fail(errors.New("the pattern ends in the middle of an escape"))
	case c == 'c':
		return s.nextRaw() ^ 0x40
	case c == '0':
		return s.octal()
	case c == 'x' && s.accept("{"):
		return s.hex(s.until("}"))
	case c == 'x':
		return s.fixedHex(2)
	case c == 'u':
		return s.utf16()
	case isLetter(c) || isDigit(c):
		s.fail(fmt.Errorf(`the escape \%c is unknown or not supported here`, c))
	default:
		return c
	}
	return 0
}

func (s *scanner) octal() (c rune) {
	digits := 0
	for ; digits < 3 && c < 0o40 && s.rest != "" && '0' <= s.rest[0] && s.rest[0] <= '7'; digits++ {
		c = c*8 + s.nextRaw() - '0'
	}
	if digits == 0 {
		s.fail(errors.New(`\0 must be followed by octal digits`))
	}
	return c
}

func (s *scanner) utf16() rune {
	c := s.fixedHex(4)
	if after, ok := strings.CutPrefix(s.rest, `\u`); ok && utf16.IsSurrogate(c) {
		ahead := scanner{rest: after}
		if pair := utf16.DecodeRune(c, ahead.fixedHex(4)); pair != utf8.RuneError {
			s.rest = ahead.rest
			return pair
		}
	}
	return c
}

func (s *scanner) fixedHex(count int) rune {
	if len(s.rest) < count {
		s.fail(fmt.Errorf("an escape needs %d hexadecimal digits", count))
		return 0
	}
	digits := s.rest[:count]
	s.rest = s.rest[count:]
	return s.hex(digits)
}

func (s *scanner) hex(digits string) rune {
	n, err := strconv.ParseUint(digits, 16, 32)
	if err != nil || n > unicode.MaxRune {
		s.fail(fmt.Errorf("%q is not a character's hexadecimal code", digits))
		return 0
	}
	return rune(n)
}

// expandQuotes rewrites each \Q...\E as escapes, before parsing, as Java does.
func expandQuotes(pattern string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(pattern, `\`)
		out.WriteString(before)
		switch {
		case !found:
			return out.String()
		case strings.HasPrefix(after, "Q"):
			var quoted string
			quoted, pattern, _ = strings.Cut(after[1:], `\E`)
			for _, c := range quoted {
				fmt.Fprintf(&out, `\x{%x}`, c)
			}
		default:
			escaped := min(1, len(after))
			out.WriteString(`\` + after[:escaped])
			pattern = after[escaped:]
		}
	}
}

func isDigit(c rune) bool  { return '0' <= c && c <= '9' }
func isLetter(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
