package javaregex

import (
	"sync"
	"unicode"
	"unicode/utf8"
)

// A program is a pattern compiled for the backtracker.
type program struct {
	start    step
	required []byte // text that every input with a match contains
	searches sync.Pool
}

func newProgram(root *node, groups int, hasBackReference bool) *program {
	c := compiler{stateful: hasBackReference}
	p := &program{start: c.compile(root, lastStep(func(s *search, at int) bool {
		s.match[1] = at
		return true
	}))}
	if !p.start.anchored && p.start.prefix == nil {
		p.required = []byte(root.requiredText())
	}
	p.searches.New = func() any {
		return &search{
			match: make([]int, 2*(groups+1)), groupStarts: make([]int, groups+1),
			loops: make([]loopState, c.loops), failedRuns: make([]run, c.runs),
		}
	}
	return p
}

// A matchFunc reports whether the rest of a pattern matches from the position at.
type matchFunc func(s *search, at int) bool

// A step matches one part of a pattern, and then calls the step of the next part.
type step struct {
	try matchFunc

	// The other fields let a search skip positions at which try is sure to fail.
	starts       *firstBytes
	anchored     bool   // matches only at the start of the input
	beginsWord   bool   // cannot follow a letter, digit or underscore
	prefix       []byte // text at which a match starts
	prefixBehind int    // len(prefix) if the prefix comes just before the match instead
	run          *int   // if the step starts with a repeated class, its index in search.failedRuns
}

// lastStep ends a pattern, an atomic group or a look-around.
func lastStep(try matchFunc) step { return step{try: try, starts: new(anyFirstByte())} }

// A compiler makes steps from the last to the first, so that each can call the next.
type compiler struct {
	steps, runs, loops int
	// frames estimates the stack that the steps made so far use, on their longest path.
	frames int
	// stateful is whether the result of the steps being made can depend on more than
	// the position: on a capture, a loop's count or the end of a look-behind.
	stateful bool
}

// compile returns the step that matches n, and then next.
func (c *compiler) compile(n *node, next step) step {
	c.steps++
	c.frames++
	switch n.kind {
	case choice:
		return c.choice(n, next)
	case literal:
		return literalStep(n, next)
	case oneChar:
		return c.repeatClass(n, counts{min: 1, max: 1}, next)
	case repeat:
		return c.repeat(n, next)
	case capture:
		c.frames++
		if st, ok := c.capturedRun(n, next); ok {
			return st
		}
		return openGroup(n.group, c.compile(&n.parts[0], closeGroup(n.group, next)))
	case atomic:
		return c.restoreCaptures(n, c.atomic(n, next))
	case lookAhead:
		return c.restoreCaptures(n, c.lookAhead(n, next))
	case lookBehind:
		return c.restoreCaptures(n, c.lookBehind(n, next))
	case backReference:
		return backReferenceStep(n, next)
	case assertion:
		st := guarded(n.anchor.holds, next)
		st.anchored = st.anchored || n.anchor == inputStart
		st.beginsWord = st.beginsWord || n.anchor == wordBoundary && !st.starts.end && !st.starts.overlaps(notWord)
		return st
	default:
		c.frames-- // a sequence has no step of its own
		for i := len(n.parts) - 1; i >= 0; i-- {
			next = c.compile(&n.parts[i], next)
		}
		return next
	}
}

// compileStateful is compile for a part whose next step depends on more than the position.
func (c *compiler) compileStateful(n *node, next step) step {
	outer := c.stateful
	c.stateful = true
	st := c.compile(n, next)
	c.stateful = outer
	return st
}

func (c *compiler) choice(n *node, next step) step {
	alternatives := make([]step, len(n.parts))
	before, deepest := c.frames, 0
	for i := range alternatives {
		c.frames = before
		alternatives[i] = c.compile(&n.parts[i], next)
		deepest = max(deepest, c.frames)
	}
	c.frames = deepest
	return firstOf(alternatives...)
}

func literalStep(n *node, next step) step {
	text, rest := n.text, next.try
	st := step{starts: new(n.starts(firstBytes{})), prefix: []byte(text)}
	st.try = func(s *search, at int) bool {
		end := at + len(text)
		return end <= len(s.input) && string(s.input[at:end]) == text && rest(s, end)
	}
	if len(text) == 1 {
		only := text[0]
		st.try = func(s *search, at int) bool { return at < len(s.input) && s.input[at] == only && rest(s, at+1) }
	}
	return st
}

// firstOf tries alternatives in order.
func firstOf(alternatives ...step) step {
	all := new(firstBytes)
	for _, alternative := range alternatives {
		all.add(*alternative.starts)
	}
	return step{starts: all, try: func(s *search, at int) bool {
		for i := range alternatives {
			if alternative := &alternatives[i]; alternative.starts.allow(s.input, at) && (s.spend(1) || alternative.try(s, at)) {
				return true
			}
		}
		return false
	}}
}

// guarded goes on to next, without consuming input, if a condition holds.
func guarded(holds matchFunc, next step) step {
	rest := next.try
	next.try = func(s *search, at int) bool { return holds(s, at) && rest(s, at) || s.err != nil }
	return next
}

func openGroup(group int, next step) step {
	rest := next.try
	next.try = func(s *search, at int) bool {
		before := s.groupStarts[group]
		s.groupStarts[group] = at
		if rest(s, at) {
			return true
		}
		s.groupStarts[group] = before
		return false
	}
	return next
}

// closeGroup sets both ends of a capture at once, so that a back-reference inside a
// repeated group sees the whole previous capture.
func closeGroup(group int, next step) step {
	rest := next.try
	next.try = func(s *search, at int) bool {
		ends := (*[2]int)(s.match[2*group:])
		before := *ends
		*ends = [2]int{s.groupStarts[group], at}
		if rest(s, at) {
			return true
		}
		*ends = before
		return false
	}
	return next
}

func backReferenceStep(n *node, next step) step {
	group, foldLimit, rest := n.group, n.foldLimit, next.try
	return step{starts: new(anyFirstByte()), try: func(s *search, at int) bool {
		start, end := s.match[2*group], s.match[2*group+1]
		if start < 0 {
			return false
		}
		for start < end {
			want, wantWidth := utf8.DecodeRune(s.input[start:end])
			got, width := utf8.DecodeRune(s.input[at:])
			if width == 0 || !equalFold(want, got, foldLimit) {
				return false
			}
			if s.spend(1) {
				return true
			}
			start, at = start+wantWidth, at+width
		}
		return rest(s, at)
	}}
}

// equalFold reports whether a and b are equal, or are cases of one letter and neither is above limit.
func equalFold(a, b, limit rune) bool {
	if a == b || max(a, b) > limit {
		return a == b
	}
	other := unicode.SimpleFold(a)
	for other != a && other != b {
		other = unicode.SimpleFold(other)
	}
	return other == b
}
