package seglog

import (
	"slices"
	"sort"
)

// A span is the event numbers from first up to, but not including, end.
type span struct{ first, end uint64 }

func (s span) len() uint64 { return s.end - s.first }

// within returns the part of s that is in limit. It may be empty.
func (s span) within(limit span) span {
	first := min(max(s.first, limit.first), s.end)
	return span{first, max(first, min(s.end, limit.end))}
}

// A spanSet is a set of numbers, as ascending spans that do not touch.
type spanSet []span

// add puts s in the set, and returns how many of its numbers are new.
func (set *spanSet) add(s span) uint64 {
	if s.first >= s.end {
		return 0
	}
	spans := *set
	i := sort.Search(len(spans), func(i int) bool { return spans[i].end >= s.first })
	j, had := i, uint64(0)
	for ; j < len(spans) && spans[j].first <= s.end; j++ {
		had += spans[j].len()
		s = span{min(s.first, spans[j].first), max(s.end, spans[j].end)}
	}
	*set = slices.Replace(spans, i, j, s)
	return s.len() - had
}

// floor returns the lowest number that is not in the set.
func (set spanSet) floor() uint64 {
	if len(set) == 0 || set[0].first > 0 {
		return 0
	}
	return set[0].end
}

// firstGap returns the first range of s that is not in the set. If there is
// none, it returns the empty span at the end of s.
func (set spanSet) firstGap(s span) span {
	i := sort.Search(len(set), func(i int) bool { return set[i].end > s.first })
	if i < len(set) && set[i].first <= s.first {
		s.first = min(set[i].end, s.end)
		i++
	}
	if i < len(set) {
		s.end = min(s.end, set[i].first)
	}
	return s
}

// missing counts the numbers of s that are not in the set.
func (set spanSet) missing(s span) (count uint64) {
	for s.first < s.end {
		gap := set.firstGap(s)
		count += gap.len()
		s.first = gap.end
	}
	return count
}
