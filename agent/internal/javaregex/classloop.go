package javaregex

import (
	"bytes"
	"math"
	"unicode/utf8"
)

// A class is a set of characters, ready to be matched against bytes.
type class struct {
	ascii [256]bool
	wide  set // nil if the class has only ASCII characters
	// allBut is the one ASCII character that is not in the class, as in [^"], or -1.
	allBut rune
}

func newClass(n *node) *class {
	c := &class{ascii: n.starts(firstBytes{}).bytes}
	clear(c.ascii[utf8.RuneSelf:])
	if n.chars.exceedsASCII() {
		c.wide = n.chars
	}
	c.allBut = -1
	if others := n.chars.complement(); len(others) == 1 && others[0].low == others[0].high && others[0].low < utf8.RuneSelf {
		c.allBut = others[0].low
	}
	return c
}

// runEnd returns the position of the first character from at on that is not in the class.
func (c *class) runEnd(input []byte, at int) int {
	if c.allBut < 0 {
		end, _ := c.skip(input, at, math.MaxInt)
		return end
	}
	if i := bytes.IndexByte(input[at:], byte(c.allBut)); i >= 0 {
		return at + i
	}
	return len(input)
}

// skip passes over up to count characters of the class, and returns how many fewer it found.
func (c *class) skip(input []byte, at, count int) (end, missing int) {
	for {
		rest, n := input[at:], 0
		rest = rest[:min(len(rest), count)]
		for n < len(rest) && c.ascii[rest[n]] {
			n++
		}
		at, count = at+n, count-n
		if n == len(rest) || rest[n] < utf8.RuneSelf {
			return at, count
		}
		r, width := utf8.DecodeRune(input[at:])
		if !c.wide.has(r) {
			return at, count
		}
		at, count = at+width, count-1
	}
}

// classLoopFrames is the stack that a classLoop uses beyond one ordinary frame.
const classLoopFrames = 3

// A classLoop is a repeated class, and what follows it.
type classLoop struct {
	*class
	min, extra int // the count is from min to min+extra
	next       step
	// mayBacktrack is whether next could start inside the run of the class.
	mayBacktrack bool
	// skippable has the ASCII characters of the class at which next cannot start.
	skippable [256]bool
}

func (c *compiler) repeatClass(body *node, times counts, next step) step {
	own := body.starts(firstBytes{})
	loop := &classLoop{class: newClass(body), min: times.min, extra: times.max - times.min, next: next, mayBacktrack: next.starts.overlaps(own)}
	for c, inClass := range loop.ascii {
		loop.skippable[c] = inClass && !next.starts.bytes[c]
	}
	st := step{starts: &own}
	if times.min == 0 {
		st.starts.add(*next.starts)
	}
	choose := loop.longestFirst
	if times.lazy && loop.mayBacktrack {
		choose = loop.shortestFirst
	}

	if times.max == unbounded {
		loop.extra = math.MaxInt
	}
	if times.max != 1 || times.min != 1 || loop.wide != nil {
		c.frames += classLoopFrames
	}

	switch {
	case times.max == times.min:
		st.try = func(s *search, at int) bool {
			end, missing := loop.skip(s.input, at, loop.min)
			return s.spend(end-at) || missing == 0 && next.try(s, end)
		}
		if ascii, rest := &loop.ascii, next.try; times.min == 1 && loop.wide == nil {
			st.try = func(s *search, at int) bool { return at < len(s.input) && ascii[s.input[at]] && rest(s, at+1) }
		}
	case times.max == unbounded && !c.stateful:
		slot := c.runs
		c.runs++
		st.run = &slot
		// The result of next depends on the position alone. A later start inside a
		// failed run can reach only ends that were already tried, so it fails too.
		st.try = func(s *search, at int) bool {
			if failed := s.failedRuns[slot]; failed.start <= at && at <= failed.end {
				return false
			}
			end, matched := choose(s, at)
			if !matched {
				s.failedRuns[slot] = run{at, end}
			}
			return matched
		}
	default:
		st.try = func(s *search, at int) bool {
			_, matched := choose(s, at)
			return matched
		}
	}
	return st
}

// capturedRun makes one step of a group such as ([^ ]*) or (\d+) whose run can end in only
// one place, which is how patterns take fields from a line. It reports false for any other.
func (c *compiler) capturedRun(group *node, next step) (step, bool) {
	loop := &group.parts[0]
	if c.stateful || loop.kind != repeat || loop.parts[0].chars == nil || loop.counts.max != unbounded || loop.counts.min > 1 {
		return step{}, false
	}
	starts := loop.parts[0].starts(firstBytes{})
	if next.starts.overlaps(starts) {
		return step{}, false
	}
	chars, least, number, rest, slot := newClass(&loop.parts[0]), loop.counts.min, group.group, next.try, c.runs
	c.runs++
	if least == 0 {
		starts.add(*next.starts)
	}
	return step{starts: &starts, run: &slot, try: func(s *search, at int) bool {
		if failed := s.failedRuns[slot]; failed.start <= at && at <= failed.end { // as in repeatClass
			return false
		}
		end := chars.runEnd(s.input, at)
		ends := (*[2]int)(s.match[2*number:])
		before := *ends
		*ends = [2]int{at, end}
		if s.spend(1+end-at) || end-at >= least && rest(s, end) {
			return true
		}
		*ends, s.failedRuns[slot] = before, run{at, end}
		return false
	}}, true
}

// longestFirst matches greedily. It also returns the end of the run.
func (l *classLoop) longestFirst(s *search, at int) (end int, matched bool) {
	input, most := s.input, max(l.extra, l.min+l.extra)
	end, missing := l.skip(input, at, most)
	spare := most - missing - l.min
	switch {
	case s.spend(1 + end - at):
		return end, true
	case !l.mayBacktrack:
		return end, spare >= 0 && l.next.try(s, end)
	}
	for at = end; spare >= 0; spare-- {
		if l.next.starts.allow(input, at) && l.next.try(s, at) {
			return end, true
		}
		for ; spare > 0 && l.skippable[input[at-1]]; spare-- {
			at--
		}
		if spare > 0 {
			at = beforeChar(input, at)
		}
	}
	return end, false
}

// shortestFirst matches lazily. If it finds no match, it also returns the end of the run.
func (l *classLoop) shortestFirst(s *search, at int) (end int, matched bool) {
	input := s.input
	end, missing := l.skip(input, at, l.min)
	for extra := l.extra; missing == 0; extra-- {
		if l.next.starts.allow(input, end) && l.next.try(s, end) {
			matched = true
			break
		}
		if extra == 0 {
			break
		}
		end, missing = l.skip(input, end, 1)
		for ; extra > 1 && end < len(input) && l.skippable[input[end]]; extra-- {
			end++
		}
	}
	return end, s.spend(1+end-at) || matched
}
