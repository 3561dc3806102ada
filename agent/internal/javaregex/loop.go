package javaregex

// A counted group is unrolled if it then has at most maxUnrolledSize parts, and the
// program has fewer than maxStepsToUnroll steps. Unrolled steps need no counter, so
// they can use search.failedRuns.
const (
	maxUnrolledSize  = 256
	maxStepsToUnroll = 10_000
)

// loopFrames is the stack that a loop itself uses for each repetition.
const loopFrames = 2

func (c *compiler) repeat(n *node, next step) step {
	body, times := &n.parts[0], n.counts
	switch {
	case body.chars != nil:
		return c.repeatClass(body, times, next)
	case n.canRepeatEmpty(), times.copies() > 1 && (c.steps > maxStepsToUnroll || n.unrolledSize() > maxUnrolledSize):
		return c.countedLoop(body, times, next)
	}
	rest, required := next, times.min
	if times.max == unbounded {
		rest = c.plainLoop(body, times, next)
		required--
	}
	for range times.max - times.min {
		c.frames++
		rest = times.choose(c.compile(body, rest), next)
	}
	for range required {
		rest = c.compile(body, rest)
	}
	return rest
}

// choose tries another repetition and the exit from the loop, in the quantifier's order.
func (c counts) choose(again, exit step) step {
	if c.lazy {
		return firstOf(exit, again)
	}
	return firstOf(again, exit)
}

// plainLoop matches body*, or body+ if times has a minimum. The body must consume input.
func (c *compiler) plainLoop(body *node, times counts, next step) step {
	var loop step
	frames := -c.frames
	end := step{starts: body.startsOrSkipped(next), try: func(s *search, at int) bool { return s.descend(loop.try, at, frames) }}
	once := c.compile(body, end)
	c.frames += loopFrames
	frames += c.frames
	loop = times.choose(once, next)
	if times.min > 0 {
		return once
	}
	return loop
}

// startsOrSkipped returns the first bytes of n followed by next, and of next alone.
func (n *node) startsOrSkipped(next step) *firstBytes {
	starts := n.starts(*next.starts)
	starts.add(*next.starts)
	return &starts
}

// descend calls try, and counts frames against the stack limit until it returns.
func (s *search) descend(try matchFunc, at, frames int) bool {
	s.frames += frames
	matched := s.frames > s.frameLimit && s.limitReached() || try(s, at)
	s.frames -= frames
	return matched
}

// A loopState is how many repetitions a counted loop has begun, and where the latest began.
type loopState struct{ count, start int }

// countedLoop matches any repeated group. As in Java, a repetition that consumes no
// input ends the loop, even below the minimum count.
func (c *compiler) countedLoop(body *node, times counts, next step) step {
	index, starts := c.loops, body.startsOrSkipped(next)
	c.loops++
	var once, choose matchFunc
	frames := -c.frames
	// tryWith runs try with the loop in a new state, which it undoes on failure.
	tryWith := func(s *search, at int, state loopState, try matchFunc) bool {
		before := s.loops[index]
		s.loops[index] = state
		if s.spend(1) || s.descend(try, at, frames) {
			return true
		}
		s.loops[index] = before
		return false
	}
	again := func(s *search, at int) bool {
		return tryWith(s, at, loopState{count: s.loops[index].count + 1, start: at}, once)
	}
	decide := func(s *search, at int) bool {
		switch state := s.loops[index]; {
		case at == state.start, state.count == times.max:
			return next.try(s, at)
		case state.count < times.min:
			return again(s, at)
		}
		return choose(s, at)
	}
	once = c.compileStateful(body, step{starts: starts, try: decide}).try
	choose = times.choose(step{starts: starts, try: again}, next).try
	c.frames += 3 * loopFrames
	frames += c.frames
	return step{starts: starts, try: func(s *search, at int) bool { return tryWith(s, at, loopState{start: -1}, decide) }}
}
