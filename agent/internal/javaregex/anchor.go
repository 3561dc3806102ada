package javaregex

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An anchor is an assertion about a position.
type anchor struct {
	holds matchFunc
	// goSyntax is the nearest equivalent in Go's regexp, which is wrong on unsupported inputs.
	goSyntax    string
	unsupported inputKinds
}

func (a *anchor) node() node { return node{kind: assertion, anchor: a} }

const (
	otherTerminators = "\r\u0085\u2028\u2029"
	terminators      = "\n" + otherTerminators
)

var (
	inputStart      = &anchor{func(_ *search, at int) bool { return at == 0 }, `\A`, 0}
	inputEnd        = &anchor{func(s *search, at int) bool { return at == len(s.input) }, `\z`, 0}
	wordBoundary    = &anchor{(*search).atWordBoundary, `\b`, nonASCII}
	notWordBoundary = &anchor{func(s *search, at int) bool { return !s.atWordBoundary(at) }, `\B`, nonASCII}
)

// caret returns what ^ means.
func (f flags) caret() *anchor {
	if !f.multiline {
		return inputStart
	}
	return &anchor{f.atLineStart, `(?m:^)`, emptyInput | finalTerminator | f.linesUnknownToGo()}
}

// dollar returns what $ means.
func (f flags) dollar() *anchor {
	if !f.multiline {
		return f.lastLineEnd()
	}
	return &anchor{f.atLineEnd, `(?m:$)`, f.linesUnknownToGo()}
}

// lastLineEnd returns what \Z means.
func (f flags) lastLineEnd() *anchor { return &anchor{f.atLastLineEnd, `\z`, finalTerminator} }

func (f flags) linesUnknownToGo() inputKinds {
	if f.unixLines {
		return 0
	}
	return otherTerminator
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

// notWord has all bytes except ASCII letters, digits and underscore.
var notWord = new(charNode(spans("azAZ09__").complement())).starts(firstBytes{})

func (s *search) atWordBoundary(at int) bool {
	return (at > 0 && s.isWordAt(beforeChar(s.input, at))) != (at < len(s.input) && s.isWordAt(at))
}

// isWordAt counts a combining mark as part of the letter or digit before it, as Java does.
func (s *search) isWordAt(at int) bool {
	if c := s.input[at]; c < utf8.RuneSelf {
		return !notWord.bytes[c]
	}
	c, _ := utf8.DecodeRune(s.input[at:])
	for at > 0 && unicode.Is(unicode.Mn, c) && !s.spend(1) {
		at = beforeChar(s.input, at)
		c, _ = utf8.DecodeRune(s.input[at:])
	}
	return unicode.IsLetter(c) || unicode.IsDigit(c)
}
