package javaregex

import (
	"math"
	"unicode/utf8"
)

// A class is a set of characters, ready to be matched against bytes.
type class struct {
	ascii [256]bool
	wide  set // nil if it has only ASCII
}

func newClass(n *node) *class {
	c := &class{ascii: n.starts(starts{}).bytes}
	clear(c.ascii[utf8.RuneSelf:])
	if n.chars.exceedsASCII() {
		c.wide = n.chars
	}
	return c
}

// skip passes over at most most characters of the class, and returns how many are lacking.
func (c *class) skip(input []byte, at, most int) (end, lacking int) {
	for {
		rest, n := input[at:], 0
		rest = rest[:min(len(rest), most)]
		for n < len(rest) && c.ascii[rest[n]] {
			n++
		}
		at, most = at+n, most-n
		if n == len(rest) || rest[n] < utf8.RuneSelf {
			return at, most
		}
		r, width := utf8.DecodeRune(input[at:])
		if !c.wide.has(r) {
			return at, most
		}
		at, most = at+width, most-1
	}
}

// A classLoop is a repeated class, and what follows it.
type classLoop struct {
	*class
	least, extra int
	next         step
	// givesBack is whether what follows could begin inside the run.
	givesBack bool
	// passes has the ASCII characters of the class at which it could not.
	passes [256]bool
}

func (c *compiler) repeatClass(body *node, times counts, next step) step {
	own := body.starts(starts{})
	loop := &classLoop{class: newClass(body), least: times.least, extra: times.most - times.least, next: next, givesBack: next.starts.overlaps(own)}
	for c, inClass := range loop.ascii {
		loop.passes[c] = inClass && !next.starts.bytes[c]
	}
	st := step{starts: &own}
	if times.least == 0 {
		st.starts.add(*next.starts)
	}
	choose := loop.longestFirst
	if times.lazy && loop.givesBack {
		choose = loop.shortestFirst
	}

	switch times.most {
	case times.least:
		st.try = func(s *search, at int) bool {
			end, lacking := loop.skip(s.input, at, loop.least)
			return s.spend(end-at) || lacking == 0 && next.try(s, end)
		}
		if ascii, rest := &loop.ascii, next.try; times.least == 1 && loop.wide == nil {
			st.try = func(s *search, at int) bool { return at < len(s.input) && ascii[s.input[at]] && rest(s, at+1) }
		}
	case unbounded:
		slot := c.runs
		c.runs++
		loop.extra, st.run = math.MaxInt, &slot
		// What follows depends on the position alone. So a later start in a run
		// that has failed, which has only fewer ends to choose from, fails too.
		st.try = func(s *search, at int) bool {
			if failed := s.failed[slot]; failed.start <= at && at <= failed.end {
				return false
			}
			end, matched := choose(s, at)
			if !matched {
				s.failed[slot] = run{at, end}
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

// longestFirst returns the end of the run too.
func (l *classLoop) longestFirst(s *search, at int) (end int, matched bool) {
	input, most := s.input, max(l.extra, l.least+l.extra)
	end, lacking := l.skip(input, at, most)
	spare := most - lacking - l.least
	switch {
	case s.spend(1 + end - at):
		return end, true
	case !l.givesBack:
		return end, spare >= 0 && l.next.try(s, end)
	}
	for at = end; spare >= 0; spare-- {
		if l.next.starts.allow(input, at) && l.next.try(s, at) {
			return end, true
		}
		for ; spare > 0 && l.passes[input[at-1]]; spare-- {
			at--
		}
		if spare > 0 {
			at = beforeChar(input, at)
		}
	}
	return end, false
}

// shortestFirst returns the end of the run too, if it finds no match.
func (l *classLoop) shortestFirst(s *search, at int) (end int, matched bool) {
	input := s.input
	end, lacking := l.skip(input, at, l.least)
	for extra := l.extra; lacking == 0; extra-- {
		if l.next.starts.allow(input, end) && l.next.try(s, end) {
			matched = true
			break
		}
		if extra == 0 {
			break
		}
		end, lacking = l.skip(input, end, 1)
		for ; extra > 1 && end < len(input) && l.passes[input[end]]; extra-- {
			end++
		}
	}
	return end, s.spend(1+end-at) || matched
}
