package seglog

import (
	"iter"
	"time"
)

// A Tally numbers events that are kept elsewhere, and tracks their commits and ages
// as a [Log] does. The zero Tally is ready to use, by one goroutine at a time.
type Tally struct {
	end       uint64
	committed spanSet
	arrivals  timeline
}

// Add numbers count more events, from 0 on.
func (t *Tally) Add(count int) {
	if count > 0 {
		t.arrivals.add(t.end)
		t.end += uint64(count)
	}
}

// Commit removes the count events from number first on.
func (t *Tally) Commit(first uint64, count int) { t.committed.add(span{first, first + uint64(count)}) }

// Oldest returns about when the oldest event was added, or zero if none is left.
func (t *Tally) Oldest() time.Time {
	if floor := t.committed.floor(); floor < t.end {
		return t.arrivals.at(floor)
	}
	return time.Time{}
}

// End returns the number that the next event to be added will have.
func (t *Tally) End() uint64 { return t.end }

// Floor returns the lowest number that is not committed.
func (t *Tally) Floor() uint64 { return t.committed.floor() }

// Uncommitted yields each range, from its first number up to its end, that lies
// within the given one and is not committed.
func (t *Tally) Uncommitted(first, end uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(first, end uint64) bool) {
		for rest := (span{first, end}); rest.first < rest.end; {
			gap := t.committed.firstGap(rest)
			if gap.len() > 0 && !yield(gap.first, gap.end) {
				return
			}
			rest.first = gap.end
		}
	}
}
