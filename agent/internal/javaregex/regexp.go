// Package javaregex runs regular expressions written for Java 17.
//
// Each search first goes to a quick engine of our own, which gives up if it
// needs more than linear time. Then Go's regexp, which never does, is used
// wherever it gives Java's answer. Look-around, back-references and the like,
// and a few anchors on some inputs, need a backtracking library, which has a
// timeout. What neither can honour is an error from [Compile].
//
// Each engine's memory is bounded too. Beyond that bound, the backtracking library
// needs four bytes for each character of the input.
//
// Input is UTF-8. Any other byte matches as U+FFFD, and is never rewritten.
//
// Three of Java's quirks are not copied: it can report a group's capture from
// an attempt that failed, end a counted repeat early at an empty match, and find
// an empty match inside a surrogate pair.
package javaregex

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/dlclark/regexp2/v2"
)

// A Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	quick        *quick        // nil if that engine cannot run the pattern
	linear       *linearEngine // nil if Go's engine cannot run the pattern
	backtracking *regexp2.Regexp
	hazards      hazard
	groups       int
	names        map[string]int
}

// Compile reads a pattern that may match anywhere, as in Java's Matcher.find.
func Compile(pattern string) (*Regexp, error) { return compile(pattern, false) }

// CompileWhole reads a pattern that must match all of its input, as in Java's
// Matcher.matches.
func CompileWhole(pattern string) (*Regexp, error) { return compile(pattern, true) }

func compile(pattern string, whole bool) (*Regexp, error) {
	t, root, err := translate(pattern)
	if err != nil {
		return nil, err
	}
	var before, after string
	if whole {
		before, after = `\A(?:`, `)\z`
		root = node{extent: root.extent, parts: []node{{kind: assertion, anchor: inputStart}, root, {kind: assertion, anchor: inputEnd}}}
	}
	re := &Regexp{hazards: t.hazards, groups: t.groups, names: t.names}
	stackLimit := regexp2.OptionMaxBacktrackingStackSize(stackSlots(&root, len(pattern)))
	if re.backtracking, err = regexp2.Compile(before+string(t.backtracking)+after, stackLimit); err != nil {
		return nil, fmt.Errorf("the pattern is not supported: %w", err)
	}
	re.SetTimeout(DefaultTimeout)
	if t.hazards&anyInput == 0 {
		re.linear = newLinearEngine(before + string(t.linear) + after)
	}
	mostWork := math.MaxInt / 2
	if re.Backtracks() {
		mostWork = workWithinTimeout
	}
	re.quick = newQuick(root, re.groups, mostWork)
	return re, nil
}

// SetTimeout limits the backtracking engine's time for one input, give or take
// a fifth of a second. Call it before re is in use.
func (re *Regexp) SetTimeout(d time.Duration) { re.backtracking.MatchTimeout = d }

// Backtracks reports whether no engine can run re in linear time on every input.
func (re *Regexp) Backtracks() bool { return re.linear == nil }

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// Match reports whether input has a match.
func (re *Regexp) Match(input []byte) (bool, error) {
	found := false
	if re.quick.each(input, func([]int) bool { found = true; return false }) {
		return found, nil
	}
	if re.isLinearFor(input) {
		return re.linear.first.Match(input), nil
	}
	found, err := re.backtracking.MatchRunes(bytes.Runes(input))
	return found, limitError(err)
}

// MatchString is like [Regexp.Match].
func (re *Regexp) MatchString(input string) (bool, error) {
	// No engine changes or keeps its input, and a copy would cost more than a short search.
	return re.Match(unsafe.Slice(unsafe.StringData(input), len(input)))
}

// Find returns the first match as [regexp.Regexp.FindSubmatchIndex] does.
func (re *Regexp) Find(input []byte) ([]int, error) { return re.AppendMatch(nil, input) }

// AppendMatch appends to dst what [Regexp.Find] returns.
func (re *Regexp) AppendMatch(dst []int, input []byte) ([]int, error) {
	keep := func(match []int) bool { dst = append(dst, match...); return false }
	switch {
	case re.quick.each(input, keep):
	case re.isLinearFor(input):
		keep(re.linear.find(input, 0))
	default:
		err := re.backtrack(input, 0, keep)
		return dst, err
	}
	return dst, nil
}

// each calls yield with one match after another, until that returns false. A match
// is valid only during that call.
func (re *Regexp) each(input []byte, yield func(match []int) bool) error {
	from := 0 // where another engine goes on if the quick one gives up
	if re.quick.each(input, func(match []int) bool { from = afterMatch(input, match); return yield(match) }) || from > len(input) {
		return nil
	}
	if !re.isLinearFor(input) {
		return re.backtrack(input, from, yield)
	}
	// One search takes linear time, but each of many may read to the end.
	deadline := time.Now().Add(re.backtracking.MatchTimeout + time.Duration(len(input))*linearTimePerByte)
	for from <= len(input) {
		match := re.linear.find(input, from)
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

// afterMatch returns where the next search begins, which may be past the end.
func afterMatch(input []byte, match []int) int {
	if match[1] == match[0] {
		return afterChar(input, match[1])
	}
	return match[1]
}

// A hazard is a kind of input on which Go's engine would differ from Java's.
type hazard uint8

const (
	anyInput        hazard = 1 << iota
	finalTerminator        // $ also matches before it
	emptyInput             // (?m)^ does not match it
	otherTerminator        // Go's lines end only at \n
	nonASCII               // Go's \b knows only ASCII letters
)

const (
	otherTerminators = "\r\u0085\u2028\u2029"
	terminators      = "\n" + otherTerminators
)

func (re *Regexp) isLinearFor(input []byte) bool {
	switch h := re.hazards; {
	case re.linear == nil,
		h&emptyInput != 0 && len(input) == 0,
		h&finalTerminator != 0 && len(bytes.TrimRight(input, terminators)) < len(input),
		h&otherTerminator != 0 && bytes.ContainsAny(input, otherTerminators),
		h&nonASCII != 0 && slices.ContainsFunc(input, func(c byte) bool { return c >= utf8.RuneSelf }):
		return false
	}
	return true
}
