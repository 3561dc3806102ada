// Package javaregex runs regular expressions written for Java 17.
//
// There are two engines. Every search starts on this package's backtracker, which
// supports all the syntax that [Compile] accepts. If the backtracker needs more than
// linear time or a deep stack, Go's regexp finishes the search in linear time. Go's
// regexp cannot do that for look-around, back-references and atomic groups, or for a
// few anchors on some inputs. The backtracker then continues until the timeout or
// its stack limit.
//
// The backtracker is our own because no pure-Go library is close to its speed. On
// the ten body patterns and the log lines of test/bench, by geometric mean of CPU
// time, Go's regexp took 6.6 times as long (on the eight that it supports),
// dlclark/regexp2 v2.18 took 8 times, and KarpelesLab/gopcre2 v0.1 over 100 times.
// Go's regexp is the second engine because it alone guarantees linear time.
//
// Input is UTF-8. Any other byte matches as U+FFFD, and is never rewritten.
//
// Three of Java's quirks are not copied. Java can report a group's capture from an
// attempt that failed, find an empty match inside a surrogate pair, and miss a match
// of a look-behind that has several unbounded quantifiers.
package javaregex

import (
	"errors"
	"time"
	"unsafe"
)

// These are the only errors that matching returns. Neither quotes the input.
var (
	ErrTimeout     = errors.New("the regular expression timed out")
	ErrMemoryLimit = errors.New("the regular expression needs too much memory")
)

// DefaultTimeout is the timeout of a new [Regexp].
const DefaultTimeout = time.Second

// A Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	program *program
	linear  *linearEngine // nil if Go's regexp cannot run the pattern
	timeout time.Duration
	groups  int
	names   map[string]int
}

// Compile parses a pattern that may match anywhere, as in Java's Matcher.find.
func Compile(pattern string) (*Regexp, error) { return compile(pattern, options{}) }

// CompileWhole parses a pattern that must match all of its input, as in Java's
// Matcher.matches.
func CompileWhole(pattern string) (*Regexp, error) { return compile(pattern, options{whole: true}) }

// CompileFields is like [Compile] for a pattern whose groups name fields. Unlike Java,
// it allows underscores in the names, and the spelling (?P<name>...).
func CompileFields(pattern string) (*Regexp, error) {
	return compile(pattern, options{fieldNames: true})
}

type options struct{ whole, fieldNames bool }

func compile(pattern string, opts options) (*Regexp, error) {
	p, root, err := parse(pattern, opts)
	if err != nil {
		return nil, err
	}
	if opts.whole {
		root = node{extent: root.extent, parts: []node{inputStart.node(), root, inputEnd.node()}}
	}
	return &Regexp{
		program: newProgram(&root, p.groups, p.highestReference > 0), linear: newLinearEngine(&root),
		timeout: DefaultTimeout, groups: p.groups, names: p.names,
	}, nil
}

// SetTimeout limits the time that one input may take beyond linear time. Call it
// before re is in use.
func (re *Regexp) SetTimeout(d time.Duration) { re.timeout = d }

// Backtracks reports whether re has syntax that only the backtracker supports, so
// that any search may time out.
func (re *Regexp) Backtracks() bool { return re.linear == nil }

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// GroupNames returns the name of each group by its number, or "" if it has none.
func (re *Regexp) GroupNames() []string {
	names := make([]string, re.groups+1)
	for name, group := range re.names {
		names[group] = name
	}
	return names
}

// Match reports whether input has a match.
func (re *Regexp) Match(input []byte) (found bool, err error) {
	err = re.each(input, func([]int) bool {
		found = true
		return false
	})
	return found, err
}

// MatchString is like [Regexp.Match].
func (re *Regexp) MatchString(input string) (bool, error) {
	// Neither engine changes or keeps its input, and a copy would cost more than a short search.
	return re.Match(unsafe.Slice(unsafe.StringData(input), len(input)))
}

// Find returns the first match as [regexp.Regexp.FindSubmatchIndex] does.
func (re *Regexp) Find(input []byte) ([]int, error) { return re.AppendMatch(nil, input) }

// AppendMatch appends to dst what [Regexp.Find] returns.
func (re *Regexp) AppendMatch(dst []int, input []byte) ([]int, error) {
	err := re.each(input, func(match []int) bool {
		dst = append(dst, match...)
		return false
	})
	return dst, err
}

// each calls yield with each match in order, until yield returns false. A match is
// valid only during that call.
func (re *Regexp) each(input []byte, yield func(match []int) bool) error {
	resumeAt, err := re.backtrack(input, yield)
	if err != nil && errors.Is(err, errUseLinear) {
		return re.linear.each(input, resumeAt, re.timeout, yield)
	}
	return err
}
