// Package batchsize finds a batch size that an agent accepts.
//
// Flume responds FAILED both when its channel is full and when a batch can never
// fit, as when it exceeds transactionCapacity. A sender cannot tell which, so it
// tries smaller batches when rejections persist, and later larger ones again.
package batchsize

const (
	rejectionsToShrink = 3
	successesToGrow    = 100
)

// A Verdict says what to do after a rejection.
type Verdict int

const (
	// Retry means that the channel may only be full.
	Retry Verdict = iota
	// Shrunk means that [Limit.Size] is now half of the rejected batch.
	Shrunk
	// Stuck means that one event is rejected again and again, even alone.
	Stuck
)

// A Limit adapts to the responses to one sequence of calls. Failures that say nothing
// about size are not reported to it. It is not safe for concurrent use.
type Limit struct {
	size, largest int
	rejections    int // in a row
	successes     int // since size changed
}

// New returns a limit that starts at largest and never exceeds it.
func New(largest int) *Limit {
	largest = max(largest, 1)
	return &Limit{size: largest, largest: largest}
}

// Size returns the most events to put in the next batch.
func (l *Limit) Size() int { return l.size }

// SizeUpTo is like Size for a client that offers to take n events, which may be more than
// the limit started at. The offer stands unless the limit has shrunk.
func (l *Limit) SizeUpTo(n int) int {
	if l.size == l.largest {
		return n
	}
	return l.size
}

// Stored records that a batch was stored.
func (l *Limit) Stored() {
	l.rejections = 0
	l.successes++
	if l.successes == successesToGrow {
		l.size += min(l.size, l.largest-l.size)
		l.successes = 0
	}
}

// Rejected records that a batch of n events was rejected.
func (l *Limit) Rejected(n int) Verdict {
	l.rejections++
	if l.rejections < rejectionsToShrink {
		return Retry
	}
	return l.Shrink(min(n, l.size)) // a batch that was larger has grown, and its client shrinks it
}

// Shrink halves a batch of n events at once, for a failure that is too costly to
// repeat, such as a timeout, or that is known to be caused by the size.
func (l *Limit) Shrink(n int) Verdict {
	l.rejections = 0
	if n <= 1 {
		return Stuck
	}
	// Halving the limit instead might leave a short batch as it is.
	l.size, l.successes = min(n/2, l.size), 0
	return Shrunk
}
