package javaregex

import (
	"bytes"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// backtrack yields the matches from the byte at from on, in one reused slice, until
// yield returns false.
func (re *Regexp) backtrack(input []byte, from int, yield func(match []int) bool) error {
	deadline := time.Now().Add(re.backtracking.MatchTimeout)
	runes := bytes.Runes(input)
	position := runeCursor{input: input, oneByteEach: len(runes) == len(input)}
	match := make([]int, 2*(re.groups+1))
	timedOut := false
	err := re.backtracking.FindRunesMatches(runes, utf8.RuneCount(input[:from]), func(m regexp2.MatchView) bool {
		for i := range re.groups + 1 {
			match[2*i], match[2*i+1] = -1, -1
			if start, length, ok := m.GroupRange(i); ok {
				match[2*i], match[2*i+1] = position.seek(start), position.seek(start+length)
			}
		}
		if !yield(match) {
			return false
		}
		// The engine times each search alone, and an input may need thousands.
		timedOut = time.Now().After(deadline)
		return !timedOut
	})
	if timedOut {
		return ErrTimeout
	}
	return limitError(err)
}

// A runeCursor turns positions in runes into positions in bytes. A table would take
// eight times the memory of the input, and one position is usually near the last.
type runeCursor struct {
	input        []byte
	oneByteEach  bool
	runes, bytes int
}

func (c *runeCursor) seek(runes int) int {
	if c.oneByteEach {
		return runes
	}
	for ; c.runes < runes; c.runes++ {
		c.bytes = afterChar(c.input, c.bytes)
	}
	for ; c.runes > runes; c.runes-- {
		c.bytes = beforeChar(c.input, c.bytes)
	}
	return c.bytes
}
