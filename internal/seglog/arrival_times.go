package seglog

import (
	"sort"
	"sync/atomic"
	"time"
)

const (
	// markInterval is the least time between two readings of the clock.
	markInterval = time.Second
	// ageParts bounds the error in an event's age, to 1/ageParts of that age. A year
	// then takes under a thousand marks.
	ageParts = 32
)

// A mark says when the events from a number on began to arrive.
type mark struct {
	number uint64
	at     time.Time
}

// A timeline knows roughly when each event arrived. Its owner's lock guards it.
type timeline struct {
	marks []mark      // ascending
	fresh atomic.Bool // whether the last mark is under markInterval old
}

// add records that the events from number on are arriving now.
func (t *timeline) add(number uint64) {
	if t.fresh.Load() {
		return
	}
	t.fresh.Store(true)
	time.AfterFunc(markInterval, func() { t.fresh.Store(false) })

	now := time.Now()
	t.marks = append(t.marks, mark{number, now})
	kept := t.marks[:1]
	for i := 1; i < len(t.marks); i++ {
		// Drop a mark if the previous one is accurate enough for its events.
		if next := i + 1; next == len(t.marks) || t.marks[next].at.Sub(kept[len(kept)-1].at) > now.Sub(t.marks[next].at)/ageParts {
			kept = append(kept, t.marks[i])
		}
	}
	t.marks = kept
}

// at returns when an event arrived, or zero if that was before the first mark.
func (t *timeline) at(number uint64) time.Time {
	after := sort.Search(len(t.marks), func(i int) bool { return t.marks[i].number > number })
	if after == 0 {
		return time.Time{}
	}
	return t.marks[after-1].at
}

// Oldest returns about when the oldest uncommitted event was appended, or zero if
// there is none. For an event of an earlier run, all that is known is the last
// write to its segment, so the event is at least that old.
func (l *Log) Oldest() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	floor := l.committed.floor()
	seg := l.segmentOf(floor)
	switch {
	case seg == nil:
		return time.Time{}
	case seg.modified.IsZero():
		return l.arrivals.at(floor)
	}
	return seg.modified
}
