package javaregex

import (
	"bytes"
	"errors"
	"math"
	"time"
	"unicode/utf8"
)

// A unit of work is about one byte read or one alternative tried.
const (
	// A search may do this much work before the backtracker looks for another engine or
	// reads the clock. Trying the backtracker first thus costs at most linear time.
	workPerByte = 32
	baseWork    = 4096
	// maxUntimedWork, about a tenth of a second, caps that work where there is no other engine.
	maxUntimedWork        = 1 << 24
	workBetweenClockReads = 1 << 16
)

// Each repetition of a group uses stack. These limits are in frames of about 64 bytes.
const (
	// shallowFrames is the depth at which Go's regexp takes over, if it can.
	shallowFrames = 1 << 15
	// maxFrames lets a group such as (a|b) repeat over 100,000 times. Java overflows its
	// stack after a few thousand.
	maxFrames = 3 << 18
)

// errUseLinear stops the backtracker so that Go's regexp finishes the search.
var errUseLinear = errors.New("the search needs the linear engine")

// A search is the backtracker's state for one input.
type search struct {
	re    *Regexp
	input []byte
	match []int // as in [Regexp.Find]

	groupStarts []int // by group, where the attempt in progress entered it
	loops       []loopState
	// failedRuns has, for each repeated class, the latest run that led to no match.
	failedRuns []run
	// atomicEnd is where the latest atomic group ended.
	atomicEnd int
	// lookBehindEnd is where the look-behind in progress must end.
	lookBehindEnd int
	// savedCaptures is the stack of [restoreCaptures].
	savedCaptures []int

	workLeft           int
	frames, frameLimit int
	deadline           time.Time // zero until the search first reaches a limit
	// err is why the search has stopped. Steps then report a match, because that is the
	// fastest way to unwind.
	err error
}

type run struct{ start, end int }

// spend counts work, and reports whether the search must stop.
func (s *search) spend(work int) (stop bool) {
	s.workLeft -= work
	return s.workLeft < 0 && s.limitReached()
}

// limitReached either raises the limits on work and stack, or stops the search.
func (s *search) limitReached() (stop bool) {
	switch {
	case s.err != nil:
	case s.deadline.IsZero() && s.re.linear.supports(s.input):
		s.err = errUseLinear
	case s.deadline.IsZero():
		s.deadline, s.frameLimit = time.Now().Add(s.re.timeout), maxFrames
	case s.frames > maxFrames:
		s.err = ErrMemoryLimit
	case time.Now().After(s.deadline):
		s.err = ErrTimeout
	}
	if s.err != nil {
		s.workLeft = -1
		return true
	}
	s.workLeft = workBetweenClockReads
	return false
}

// backtrack is [Regexp.each] on the backtracker, and does not allocate. With an error,
// it returns where the unfinished search started.
func (re *Regexp) backtrack(input []byte, yield func(match []int) bool) (from int, err error) {
	p := re.program
	if p.start.anchored && !p.start.starts.allow(input, 0) || len(p.required) > 0 && !bytes.Contains(input, p.required) {
		return 0, nil
	}
	s := p.searches.Get().(*search)
	s.re, s.input, s.err = re, input, nil
	s.workLeft = baseWork + workPerByte*min(len(input), math.MaxInt/2/workPerByte)
	if re.Backtracks() {
		s.workLeft = min(s.workLeft, maxUntimedWork)
	}
	s.frameLimit, s.deadline = shallowFrames, time.Time{}
	for i := range s.failedRuns {
		s.failedRuns[i].end = -1
	}
	for p.find(s, from) && s.err == nil && yield(s.match) {
		from = afterMatch(input, s.match)
	}
	err, s.input = s.err, nil
	p.searches.Put(s)
	return from, err
}

// find looks for the first match that starts at or after at.
func (p *program) find(s *search, at int) bool {
	for i := range s.match {
		s.match[i] = -1
	}
	for ; at <= len(s.input); at = afterChar(s.input, at) {
		at = p.start.candidate(s.input, at)
		if at < 0 {
			break
		}
		s.match[0] = at
		if p.start.try(s, at) {
			return true
		}
		if p.start.run != nil {
			if failed := s.failedRuns[*p.start.run]; failed.start <= at {
				at = max(at, failed.end)
			}
		}
	}
	return false
}

// candidate returns the first position at or after at where st could match, or -1.
func (st *step) candidate(input []byte, at int) int {
	switch {
	case st.anchored:
		if at > 0 {
			return -1
		}
	case st.prefix != nil:
		from := max(at-st.prefixBehind, 0)
		i := bytes.Index(input[from:], st.prefix)
		if i < 0 {
			return -1
		}
		return from + i + st.prefixBehind
	case st.beginsWord && at > 0:
		for starts := &st.starts.bytes; at < len(input) && (!notWord.bytes[input[at-1]] || !starts[input[at]]); {
			at++
		}
	default:
		for starts := &st.starts.bytes; at < len(input) && !starts[input[at]]; {
			at++
		}
	}
	return at
}

// afterMatch returns where the next search starts, which may be past the end.
func afterMatch(input []byte, match []int) int {
	if match[1] == match[0] {
		return afterChar(input, match[1])
	}
	return match[1]
}

// afterChar returns the position after the character at at, or past the end.
func afterChar(input []byte, at int) int {
	if at >= len(input) || input[at] < utf8.RuneSelf {
		return at + 1
	}
	_, width := utf8.DecodeRune(input[at:])
	return at + width
}

// beforeChar returns the position of the character that ends at at.
func beforeChar(input []byte, at int) int {
	if input[at-1] < utf8.RuneSelf {
		return at - 1
	}
	_, width := utf8.DecodeLastRune(input[:at])
	return at - width
}
