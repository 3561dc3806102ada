package javaregex

import (
	"errors"
	"math"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// These are the only errors that matching returns. Neither quotes the input.
var (
	ErrTimeout     = errors.New("the regular expression timed out")
	ErrMemoryLimit = errors.New("the regular expression needs too much memory")
)

// DefaultTimeout is the timeout of a new [Regexp].
const DefaultTimeout = time.Second

const (
	// workWithinTimeout keeps the quick engine to about a tenth of a second, where a timeout applies.
	workWithinTimeout = 1 << 24
	// linearTimePerByte is added to the timeout for Go's engine, so that a long input
	// is not refused for its length alone.
	linearTimePerByte = 4 * time.Microsecond

	// maxRepetitions is about how often a group may repeat in one match of the
	// backtracking library. Java overflows its stack after a few thousand.
	maxRepetitions     = 1 << 18
	slotsPerRepetition = 8

	// maxGrowth is how many bytes replacing may add to an input.
	maxGrowth = 64 << 20
)

// limitError translates an error of the backtracking library, whose own quotes the input.
func limitError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, regexp2.ErrBacktrackingStackLimit):
		return ErrMemoryLimit
	}
	return ErrTimeout
}

// stackSlots returns the limit on the backtracking library's stack.
//
// The library also keeps every capture of a match, with no limit. Each has its slots
// on the stack, until an atomic group or a look-around ends and frees those. Loops
// that are nested through such parts thus multiply the captures, and must share the
// allowance.
func stackSlots(root *node, patternSize int) int {
	levels, _ := root.captureLoops()
	repetitions := math.Pow(maxRepetitions, 1/float64(max(levels, 1)))
	// The library sets aside some slots for each of its instructions.
	return slotsPerRepetition * (int(repetitions) + 4*patternSize)
}

// captureLoops counts the levels of loops around n's most enclosed capture, or is -1
// if n has none. Loops are on one level unless a part between them frees the stack.
// open is whether a loop around n would be on the outermost of those levels.
func (n *node) captureLoops() (levels int, open bool) {
	levels = -1
	for i := range n.parts {
		switch inner, innerOpen := n.parts[i].captureLoops(); {
		case inner > levels:
			levels, open = inner, innerOpen
		case inner == levels:
			open = open && innerOpen
		}
	}
	switch {
	case n.kind == capture:
		levels = max(levels, 0)
	case n.kind == atomic, n.kind == lookAhead, n.kind == lookBehind:
		open = false
	case n.kind == repeat && n.counts.most != 1 && levels >= 0 && !open:
		levels, open = levels+1, true
	}
	return levels, open
}
