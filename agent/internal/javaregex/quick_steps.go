package javaregex

const (
	maxSteps = 10_000
	// maxDepth bounds the stack, which grows by a group's steps each time that it repeats.
	maxDepth = 20_000
)

// A step matches the rest of a pattern, from some point in it on.
type step struct {
	try func(s *search, at int) bool

	// These tell where a try is sure to fail.
	starts       *starts
	anchored     bool   // to the start of the input
	beginsWord   bool   // so it cannot follow a letter, digit or underscore
	prefix       []byte // what it begins with
	prefixBehind int    // or what it follows, if this is that length
	run          *int   // the position in search.failed of the repeated class that it begins with
}

// finish makes a step that ends a pattern, or a part that is matched on its own.
func finish(try func(s *search, at int) bool) step { return step{try: try, starts: new(anyStart())} }

// A compiler makes steps from the last to the first, so that each can call the next.
type compiler struct {
	steps, runs int
	apart       int // how many of the enclosing parts are matched on their own
	refused     bool
}

// compile returns the step that matches n, and then next.
func (c *compiler) compile(n *node, next step) step {
	if c.steps++; c.steps > maxSteps || c.refused {
		return c.refuse(next)
	}
	switch n.kind {
	case sequence:
		for i := len(n.parts) - 1; i >= 0; i-- {
			next = c.compile(&n.parts[i], next)
		}
		return next
	case choice:
		ways := make([]step, len(n.parts))
		for i := range ways {
			ways[i] = c.compile(&n.parts[i], next)
		}
		return firstOf(ways...)
	case literal:
		return literalStep(n, next)
	case oneChar:
		return c.repeatClass(n, counts{least: 1, most: 1}, next)
	case repeat:
		return c.repeat(&n.parts[0], n.counts, next)
	case capture:
		if c.apart > 0 { // nothing would undo it, should the match fail later
			return c.refuse(next)
		}
		return marking(2*n.group, c.compile(&n.parts[0], marking(2*n.group+1, next)))
	case atomic:
		inner, rest := c.compileApart(n), next.try
		return step{starts: new(n.starts(*next.starts)), try: func(s *search, at int) bool { return inner(s, at) && rest(s, s.reached) }}
	case lookAhead:
		inner := c.compileApart(n)
		return guarded(func(s *search, at int) bool { return inner(s, at) != n.negated }, next)
	case lookBehind:
		return c.lookBehind(n, next)
	case assertion:
		st := guarded(n.anchor.holds, next)
		st.anchored = st.anchored || n.anchor == inputStart
		st.beginsWord = st.beginsWord || n.anchor == wordBoundary && !st.starts.end && !st.starts.overlaps(notWord)
		return st
	default:
		return c.refuse(next)
	}
}

func (c *compiler) refuse(next step) step {
	c.refused = true
	return next
}

// compileApart matches what n encloses, and leaves its end in search.reached.
func (c *compiler) compileApart(n *node) func(*search, int) bool {
	c.apart++
	defer func() { c.apart-- }()
	return c.compile(&n.parts[0], finish(func(s *search, at int) bool { s.reached = at; return true })).try
}

func literalStep(n *node, next step) step {
	text, rest := n.text, next.try
	st := step{starts: new(n.starts(starts{})), prefix: []byte(text)}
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

// firstOf tries ways in order.
func firstOf(ways ...step) step {
	all := new(starts)
	for _, way := range ways {
		all.add(*way.starts)
	}
	return step{starts: all, try: func(s *search, at int) bool {
		for i := range ways {
			if way := &ways[i]; way.starts.allow(s.input, at) && (s.spend(1) || way.try(s, at)) {
				return true
			}
		}
		return false
	}}
}

// marking notes where a group begins or ends.
func marking(slot int, next step) step {
	rest := next.try
	next.try = func(s *search, at int) bool {
		before := s.match[slot]
		if s.match[slot] = at; rest(s, at) {
			return true
		}
		s.match[slot] = before
		return false
	}
	return next
}

// guarded goes on to next, without moving, if a condition holds.
func guarded(holds func(*search, int) bool, next step) step {
	rest := next.try
	next.try = func(s *search, at int) bool { return holds(s, at) && rest(s, at) || s.work < 0 }
	return next
}

func (c *compiler) lookBehind(n *node, next step) step {
	body := &n.parts[0]
	if body.varies || body.least >= maxRepeat {
		return c.refuse(next)
	}
	inner := c.compileApart(n)
	st := guarded(func(s *search, at int) bool {
		s.spend(body.least)
		for range body.least {
			if at == 0 {
				return n.negated
			}
			at = beforeChar(s.input, at)
		}
		return inner(s, at) != n.negated
	}, next)
	if body.kind == literal && !n.negated {
		st.prefix, st.prefixBehind = []byte(body.text), len(body.text)
	}
	return st
}

// repeat writes out the counts of a group, and loops only where they have no limit.
func (c *compiler) repeat(body *node, times counts, next step) step {
	switch {
	case body.chars != nil:
		return c.repeatClass(body, times, next)
	case body.least == 0 && times.most != 1: // engines differ on a loop that makes no progress
		return c.refuse(next)
	}
	optional := func(more step) step {
		if times.lazy {
			return firstOf(next, more)
		}
		return firstOf(more, next)
	}
	rest := next
	if times.most == unbounded {
		again := step{starts: new(body.starts(starts{}))}
		again.starts.add(*next.starts)
		var loop step
		var bodySteps int
		again.try = func(s *search, at int) bool {
			s.depth += bodySteps
			if s.depth > maxDepth {
				s.work = -1
			}
			matched := loop.try(s, at)
			s.depth -= bodySteps
			return matched
		}
		stepsBefore := c.steps
		loop = optional(c.compile(body, again))
		bodySteps = c.steps - stepsBefore
		rest = loop
	}
	for n := times.least; n < times.most && !c.refused; n++ {
		rest = optional(c.compile(body, rest))
	}
	for n := 0; n < times.least && !c.refused; n++ {
		rest = c.compile(body, rest)
	}
	return rest
}
