// Package javaregex runs regular expressions written for Java 17.
//
// Each search first goes to a quick engine of our own, which gives up if it
// needs more than linear time. Then Go's regexp, which never does, is used
// wherever it gives Java's answer. Look-around, back-references and the like,
// and a few anchors on some inputs, need a backtracking library, which has a
// time-out. What neither can honour is an error from [Compile].
//
// Input is UTF-8. Any other byte matches as U+FFFD, and is never rewritten.
//
// Three of Java's quirks are not copied: it can report a group's capture from
// an attempt that failed, end a counted repeat early at an empty match, and find
// an empty match inside a surrogate pair.
package javaregex

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/dlclark/regexp2"
)

// DefaultTimeout is the time-out of a new [Regexp].
const DefaultTimeout = time.Second

// workWithinTimeout keeps the quick engine to about a tenth of a second, where a time-out applies.
const workWithinTimeout = 1 << 24

// ErrTimeout reports that the backtracking engine gave up. It is the only error
// that matching returns.
var ErrTimeout = errors.New("the regular expression timed out")

// A Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	quick        *quick         // nil if that engine cannot run the pattern
	linear       *regexp.Regexp // nil if Go's engine cannot run the pattern
	backtracking *regexp2.Regexp
	hazards      hazard
	matchesEmpty bool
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
	re := &Regexp{hazards: t.hazards, matchesEmpty: root.least == 0, groups: t.groups, names: t.names}
	if re.backtracking, err = regexp2.Compile(before+string(t.backtracking)+after, regexp2.None); err != nil {
		return nil, fmt.Errorf("the pattern is not supported: %w", err)
	}
	re.SetTimeout(DefaultTimeout)
	if t.hazards&anyInput == 0 {
		// Go refuses large repeat counts, which leaves those to the other engine.
		re.linear, _ = regexp.Compile(before + string(t.linear) + after)
	}
	mostWork := math.MaxInt / 2
	if re.Backtracks() {
		mostWork = workWithinTimeout
	}
	re.quick = newQuick(root, re.groups, mostWork)
	return re, nil
}

// SetTimeout limits the backtracking engine's time for one search, give or take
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
		return re.linear.Match(input), nil
	}
	found, err := re.backtracking.MatchRunes(bytes.Runes(input))
	if err != nil {
		return false, ErrTimeout // the engine's own error quotes the input
	}
	return found, nil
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
		keep(re.linear.FindSubmatchIndex(input))
	default:
		err := re.backtrack(input, keep)
		return dst, err
	}
	return dst, nil
}

// each calls visit with every match, which is valid only during that call.
func (re *Regexp) each(input []byte, visit func(match []int)) error {
	visited := 0
	if re.quick.each(input, func(match []int) bool { visit(match); visited++; return true }) {
		return nil
	}
	// The other engines start again from the beginning.
	resume := func(match []int) bool {
		if visited--; visited < 0 {
			visit(match)
		}
		return true
	}
	// Go skips an empty match that directly follows another match; Java does not.
	if re.matchesEmpty || !re.isLinearFor(input) {
		return re.backtrack(input, resume)
	}
	for _, match := range re.linear.FindAllSubmatchIndex(input, -1) {
		resume(match)
	}
	return nil
}

// backtrack yields matches until yield returns false, in one reused slice.
func (re *Regexp) backtrack(input []byte, yield func(match []int) bool) error {
	deadline := time.Now().Add(re.backtracking.MatchTimeout)
	runes := bytes.Runes(input)
	m, err := re.backtracking.FindRunesMatch(runes)
	if m == nil && err == nil {
		return nil
	}
	offset := byteOffsets(input, len(runes))
	match := make([]int, 2*(re.groups+1))
	// The engine times each search alone, and an input may need thousands.
	for ; err == nil && m != nil; m, err = re.backtracking.FindNextMatch(m) {
		for i := range re.groups + 1 {
			match[2*i], match[2*i+1] = -1, -1
			if g := m.GroupByNumber(i); len(g.Captures) > 0 {
				match[2*i], match[2*i+1] = offset(g.Index), offset(g.Index+g.Length)
			}
		}
		if !yield(match) {
			return nil
		}
		if time.Now().After(deadline) {
			return ErrTimeout
		}
	}
	if err != nil {
		return ErrTimeout
	}
	return nil
}

// byteOffsets returns a map from the positions of runes in input to bytes.
func byteOffsets(input []byte, runes int) func(int) int {
	if runes == len(input) {
		return func(i int) int { return i }
	}
	offsets := make([]int, 0, runes+1)
	for i := range string(input) {
		offsets = append(offsets, i)
	}
	offsets = append(offsets, len(input))
	return func(i int) int { return offsets[i] }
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
