package javaregex

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An anchor is an assertion in each library's syntax, with the inputs on which
// the linear one is wrong, and as the quick engine tests it.
type anchor struct {
	linear, backtracking string
	hazards              hazard
	holds                func(s *search, at int) bool
}

const (
	terminator    = `[\n\r\x{85}\x{2028}\x{2029}]`
	notInsideCRLF = `(?!(?<=\r)\n)`

	// For Java's \b, a combining mark belongs to the letter or digit before it.
	afterWord  = `(?<=_|[\p{L}\p{Nd}]\p{Mn}*)`
	beforeWord = `(?=[_\p{L}\p{Nd}]|(?<=[\p{L}\p{Nd}]\p{Mn}*)\p{Mn})`
	boundary   = `(?:` + afterWord + `(?!` + beforeWord + `)|(?!` + afterWord + `)` + beforeWord + `)`
)

var (
	inputStart      = &anchor{`\A`, `\A`, 0, func(_ *search, at int) bool { return at == 0 }}
	inputEnd        = &anchor{`\z`, `\z`, 0, func(s *search, at int) bool { return at == len(s.input) }}
	wordBoundary    = &anchor{`\b`, boundary, nonASCII, (*search).atWordBoundary}
	notWordBoundary = &anchor{`\B`, `(?!` + boundary + `)`, nonASCII, func(s *search, at int) bool { return !s.atWordBoundary(at) }}
)

// caret returns what ^ means.
func (f flags) caret() *anchor {
	switch {
	case !f.multiline:
		return inputStart
	case f.unixLines:
		return &anchor{`(?m:^)`, `(?<=\A|\n)(?!\z)`, emptyInput | finalTerminator, f.atLineStart}
	}
	return &anchor{
		`(?m:^)`, `(?<=\A|` + terminator + `)(?!\z)` + notInsideCRLF,
		emptyInput | finalTerminator | otherTerminator, f.atLineStart,
	}
}

// dollar returns what $ means.
func (f flags) dollar() *anchor {
	switch {
	case !f.multiline:
		return f.lastLineEnd()
	case f.unixLines:
		return &anchor{`(?m:$)`, `(?=\n|\z)`, 0, f.atLineEnd}
	}
	return &anchor{`(?m:$)`, `(?=` + terminator + `|\z)` + notInsideCRLF, otherTerminator, f.atLineEnd}
}

// lastLineEnd returns what \Z means.
func (f flags) lastLineEnd() *anchor {
	if f.unixLines {
		return &anchor{`\z`, `(?=\n?\z)`, finalTerminator, f.atLastLineEnd}
	}
	return &anchor{`\z`, `(?=(?:\r\n|` + terminator + `)?\z)` + notInsideCRLF, finalTerminator, f.atLastLineEnd}
}

// terminatorAt returns the length of the line terminator that begins at at, or 0.
func (f flags) terminatorAt(input []byte, at int) int {
	rest := input[at:]
	c, width := utf8.DecodeRune(rest)
	switch {
	case f.unixLines && c != '\n', ' ' <= c && c < utf8.RuneSelf, !strings.ContainsRune(terminators, c), f.splitsCRLF(input, at):
		return 0
	case bytes.HasPrefix(rest, []byte("\r\n")):
		return 2
	}
	return width
}

func (f flags) splitsCRLF(input []byte, at int) bool {
	return !f.unixLines && 0 < at && at < len(input) && input[at-1] == '\r' && input[at] == '\n'
}

func (f flags) atLineStart(s *search, at int) bool {
	if at == 0 || at == len(s.input) {
		return at < len(s.input)
	}
	last := s.input[beforeChar(s.input, at):at]
	return f.terminatorAt(last, 0) > 0 && !f.splitsCRLF(s.input, at)
}

func (f flags) atLineEnd(s *search, at int) bool {
	return at == len(s.input) || f.terminatorAt(s.input, at) > 0
}

func (f flags) atLastLineEnd(s *search, at int) bool {
	return at == len(s.input) || at+f.terminatorAt(s.input, at) == len(s.input)
}

// notWord has all bytes but ASCII's letters, digits and underscore.
var notWord = new(charNode(spans("azAZ09__").complement())).starts(starts{})

func (s *search) atWordBoundary(at int) bool {
	return (at > 0 && s.isWordAt(beforeChar(s.input, at))) != (at < len(s.input) && s.isWordAt(at))
}

// isWordAt leaves combining marks to the other engines.
func (s *search) isWordAt(at int) bool {
	if c := s.input[at]; c < utf8.RuneSelf {
		return !notWord.bytes[c]
	}
	c, _ := utf8.DecodeRune(s.input[at:])
	if unicode.IsLetter(c) || unicode.IsDigit(c) {
		return true
	}
	if unicode.Is(unicode.Mn, c) {
		s.work = -1
	}
	return false
}
