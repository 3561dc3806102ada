package javaregex

import (
	"bytes"
	"sync"
	"unicode/utf8"
)

// The quick engine gives up after this much work for each byte of its input,
// and some more, so that trying it first costs at most linear time.
const (
	workPerByte = 32
	leastWork   = 4096
)

// A quick engine backtracks over the input's bytes, without allocating. On log
// lines it is many times faster than the other two, which take over if it gives up.
type quick struct {
	start    step
	needed   []byte // no input without it has a match
	mostWork int
	searches sync.Pool
}

// A search is the quick engine's state for one input.
type search struct {
	input []byte
	match []int // as in [Regexp.Find]
	work  int   // what is left; below zero, it has given up
	depth int   // the steps that repeated groups have put on the stack
	// reached is where the latest atomic group or look-around ended.
	reached int
	// failed has, for each repeated class, the latest run from which it led nowhere.
	failed []run
}

type run struct{ start, end int }

// spend reports whether the search must give up. A step then reports a match,
// since that is the shortest way out.
func (s *search) spend(work int) (giveUp bool) {
	s.work -= work
	return s.work < 0
}

// newQuick returns nil for a pattern that only the other engines can run.
func newQuick(root node, groups, mostWork int) *quick {
	var c compiler
	start := c.compile(&root, finish(func(s *search, at int) bool { s.match[1] = at; return true }))
	if c.refused {
		return nil
	}
	q := &quick{start: start, mostWork: mostWork}
	if !start.anchored && start.prefix == nil {
		q.needed = []byte(root.needs())
	}
	q.searches.New = func() any { return &search{match: make([]int, 2*(groups+1)), failed: make([]run, c.runs)} }
	return q
}

// each calls yield with one match after another, in one reused slice, until that
// returns false. It reports whether it got that far, or to the end. A nil q never does.
func (q *quick) each(input []byte, yield func(match []int) bool) (finished bool) {
	if q == nil {
		return false
	}
	if q.start.anchored && !q.start.starts.allow(input, 0) || len(q.needed) > 0 && !bytes.Contains(input, q.needed) {
		return true
	}
	s := q.searches.Get().(*search)
	s.input, s.depth, s.work = input, 0, leastWork+workPerByte*min(len(input), q.mostWork/workPerByte)
	for i := range s.failed {
		s.failed[i].end = -1
	}
	for from := 0; q.find(s, from) && s.work >= 0 && yield(s.match); {
		from = afterMatch(input, s.match)
	}
	finished, s.input = s.work >= 0, nil
	q.searches.Put(s)
	return finished
}

// find looks for the first match that begins at or after at.
func (q *quick) find(s *search, at int) bool {
	for i := range s.match {
		s.match[i] = -1
	}
	for ; at <= len(s.input); at = afterChar(s.input, at) {
		if at = q.start.candidate(s.input, at); at < 0 {
			break
		}
		if s.match[0] = at; q.start.try(s, at) {
			return true
		}
		if q.start.run != nil {
			if failed := s.failed[*q.start.run]; failed.start <= at {
				at = max(at, failed.end)
			}
		}
	}
	return false
}

// candidate returns the first position from at on that is worth a try, or -1.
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
