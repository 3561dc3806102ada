package javaregex

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// linearTimePerByte is added to the timeout for Go's regexp, so that a long input
// does not time out for its length alone.
const linearTimePerByte = 4 * time.Microsecond

// A linearEngine runs a pattern on Go's regexp, one match at a time. FindAll would
// hold every match at once, and skip an empty match that follows another match.
type linearEngine struct {
	first *regexp.Regexp
	// later has one character before the pattern. Go cannot start a search inside its
	// input, and anchors must see the previous character.
	later       *regexp.Regexp
	unsupported inputKinds
}

// inputKinds is a set of the kinds of input on which Go's regexp would differ from Java's.
type inputKinds uint8

const (
	anyInput        inputKinds = 1 << iota
	finalTerminator            // Java's $ also matches before a final line terminator
	emptyInput                 // Java's (?m)^ does not match an empty input
	otherTerminator            // Go's lines end only at \n
	nonASCII                   // Go's \b knows only ASCII letters
)

// newLinearEngine returns nil for a pattern that Go's regexp cannot run as Java does,
// or refuses, as it does a count over 1,000.
func newLinearEngine(root *node) *linearEngine {
	var pattern strings.Builder
	unsupported := writeGoSyntax(&pattern, root)
	if unsupported&anyInput != 0 {
		return nil
	}
	first, err := regexp.Compile(pattern.String())
	if err != nil {
		return nil
	}
	later, err := regexp.Compile(`(?s:.)(` + pattern.String() + `)`)
	if err != nil {
		return nil
	}
	return &linearEngine{first: first, later: later, unsupported: unsupported}
}

// writeGoSyntax writes n for Go's regexp, and returns the inputs on which the result is wrong.
func writeGoSyntax(out *strings.Builder, n *node) (unsupported inputKinds) {
	opener, separator, closer := "(?:", "", ")"
	switch n.kind {
	case literal:
		opener += regexp.QuoteMeta(n.text)
	case oneChar:
		opener += n.chars.String()
	case assertion:
		opener += n.anchor.goSyntax
		unsupported = n.anchor.unsupported
	case sequence:
	case choice:
		separator = "|"
	case capture:
		opener = "("
	case repeat:
		if n.canRepeatEmpty() { // Go's captures differ from Java's in such a loop
			return anyInput
		}
		closer += n.counts.goSyntax()
	default:
		return anyInput
	}
	out.WriteString(opener)
	for i := range n.parts {
		if i > 0 {
			out.WriteString(separator)
		}
		unsupported |= writeGoSyntax(out, &n.parts[i])
	}
	out.WriteString(closer)
	return unsupported
}

func (c counts) goSyntax() string {
	text := fmt.Sprintf("{%d,%d}", c.min, c.max)
	if c.max == unbounded {
		text = fmt.Sprintf("{%d,}", c.min)
	}
	if c.lazy {
		text += "?"
	}
	return text
}

// supports reports whether l gives Java's result on input. A nil l supports none.
func (l *linearEngine) supports(input []byte) bool {
	switch {
	case l == nil,
		l.unsupported&emptyInput != 0 && len(input) == 0,
		l.unsupported&finalTerminator != 0 && len(bytes.TrimRight(input, terminators)) < len(input),
		l.unsupported&otherTerminator != 0 && bytes.ContainsAny(input, otherTerminators),
		l.unsupported&nonASCII != 0 && slices.ContainsFunc(input, func(c byte) bool { return c >= utf8.RuneSelf }):
		return false
	}
	return true
}

// each is [Regexp.each] for the matches that start at or after from.
func (l *linearEngine) each(input []byte, from int, timeout time.Duration, yield func(match []int) bool) error {
	// One search takes linear time, but each of many searches may read to the end.
	deadline := time.Now().Add(timeout + time.Duration(len(input))*linearTimePerByte)
	for from <= len(input) {
		match := l.find(input, from)
		if match == nil || !yield(match) {
			break
		}
		if time.Now().After(deadline) {
			return ErrTimeout
		}
		from = afterMatch(input, match)
	}
	return nil
}

// find returns the first match that starts at or after from, or nil.
func (l *linearEngine) find(input []byte, from int) []int {
	if from == 0 {
		return l.first.FindSubmatchIndex(input)
	}
	start := beforeChar(input, from)
	match := l.later.FindSubmatchIndex(input[start:])
	if match == nil {
		return nil
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] = start + offset
		}
	}
	return match[2:]
}
