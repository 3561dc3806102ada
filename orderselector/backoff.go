package orderselector

import (
	"cmp"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/internal/pace"
)

// DefaultMaxPenalty is the longest backoff if [Backoff.Max] is zero.
const DefaultMaxPenalty = 30 * time.Second

const (
	firstBackoff = 2 * time.Second
	// longestBackoff is where Flume's count of failures stops: 1000·2^16 ms.
	longestBackoff = 1 << 16 * time.Second
	// resetAfter is how long after a backoff's end a failure still doubles it.
	resetAfter = time.Hour
)

// Backoff says how long a failed item is skipped. As in Flume, its nth failure skips it
// for 1000·2^n milliseconds, up to Max, and the count starts again after an
// hour without failure. A failure during a backoff restarts it without doubling it.
type Backoff struct {
	// Max is the longest backoff. Zero means DefaultMaxPenalty.
	Max time.Duration
	// ResetOnSuccess makes a success start the count again, as suits failover.
	ResetOnSuccess bool
	// Disabled keeps every item usable, whatever its failures.
	Disabled bool
}

func (b Backoff) newSchedule() *backoff.ExponentialBackOff {
	longest := min(cmp.Or(b.Max, DefaultMaxPenalty), longestBackoff)
	return pace.Exact(min(firstBackoff, longest), longest)
}

// A record is what a selector knows of one item.
type record struct {
	schedule *backoff.ExponentialBackOff

	down        bool
	unreachable bool          // whether the last failure was FailUntilProbed
	backoff     time.Duration // the last one, or zero if schedule is at its start
	until       time.Time     // its end
	// reserved keeps calls away after the backoff, until the item's test is over.
	reserved    bool
	awaitsProbe bool
	// epoch changes with each outcome that changes the record, so that attempts
	// that were in flight together count once.
	epoch uint64
}

func (r *record) startBackoff(now time.Time) {
	if now.Sub(r.until) > resetAfter {
		r.resetBackoff()
	}
	// An item that is backing off still gets calls when no other works. Counting those
	// failures would turn a brief outage of all items into the longest backoff.
	if !r.down || !now.Before(r.until) {
		r.backoff = r.schedule.NextBackOff()
	}
	r.until = now.Add(r.backoff)
}

func (r *record) resetBackoff() {
	if r.backoff != 0 {
		r.schedule.Reset()
		r.backoff = 0
	}
}
