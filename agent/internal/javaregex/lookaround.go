package javaregex

import "math"

// atomic matches the body of n once, and never backtracks into it.
func (c *compiler) atomic(n *node, next step) step {
	body := c.compile(&n.parts[0], lastStep(func(s *search, at int) bool {
		s.atomicEnd = at
		return true
	})).try
	rest := next.try
	return step{starts: new(n.starts(*next.starts)), try: func(s *search, at int) bool {
		return body(s, at) && (s.err != nil || rest(s, s.atomicEnd))
	}}
}

func (c *compiler) lookAhead(n *node, next step) step {
	body := c.compile(&n.parts[0], lastStep(func(*search, int) bool { return true })).try
	return guarded(func(s *search, at int) bool { return body(s, at) != n.negated }, next)
}

// lookBehind matches the body of n forwards from earlier positions, the nearest first, as Java does.
func (c *compiler) lookBehind(n *node, next step) step {
	body := &n.parts[0]
	try := c.compileStateful(body, lastStep(func(s *search, at int) bool { return at == s.lookBehindEnd })).try
	shortest, longest := body.min, body.max
	if longest == maxLength {
		longest = math.MaxInt
	}
	// Without this, a body of unbounded length would be tried back to the start of the input.
	alphabet := new(charNode(body.alphabet())).starts(firstBytes{})
	matches := func(s *search, at int) bool {
		for length := 0; !s.spend(1); length++ {
			if length >= shortest && try(s, at) {
				return true
			}
			if at == 0 || length == longest {
				break
			}
			at = beforeChar(s.input, at)
			if !alphabet.bytes[s.input[at]] {
				break
			}
		}
		return false
	}
	st := guarded(func(s *search, at int) bool {
		outer := s.lookBehindEnd
		s.lookBehindEnd = at
		found := matches(s, at)
		s.lookBehindEnd = outer
		return found != n.negated
	}, next)
	if body.kind == literal && !n.negated {
		st.prefix, st.prefixBehind = []byte(body.text), len(body.text)
	}
	return st
}

// restoreCaptures undoes the captures inside n if st fails. The steps inside an atomic
// group or a look-around cannot do that themselves, because they have already returned.
func (c *compiler) restoreCaptures(n *node, st step) step {
	first, last := n.groupRange()
	if first == 0 {
		return st
	}
	c.frames += 2 + last - first
	try := st.try
	st.try = func(s *search, at int) bool {
		captures, top := s.match[2*first:2*last+2], len(s.savedCaptures)
		s.savedCaptures = append(s.savedCaptures, captures...)
		matched := try(s, at)
		if !matched {
			copy(captures, s.savedCaptures[top:])
		}
		s.savedCaptures = s.savedCaptures[:top]
		return matched
	}
	return st
}
