package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"
)

type span struct{ low, high rune }

// A set is characters, as sorted spans that neither overlap nor touch. Every class
// becomes a set, because the classes of Go's regexp differ from Java's.
type set []span

// spans makes a set of the ranges between pairs of characters, as in "azAZ".
func spans(pairs string) set {
	var s set
	for pair := range slices.Chunk([]rune(pairs), 2) {
		s = append(s, span{pair[0], pair[1]})
	}
	return union(s)
}

func fromTables(tables ...*unicode.RangeTable) set {
	var s set
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, span{low, high})
			return
		}
		for c := low; c <= high; c += stride {
			s = append(s, span{c, c})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(s)
}

// union also accepts spans that are out of order or overlap.
func union(sets ...set) set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	merged := all[:0]
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && next.low <= merged[last].high+1 {
			merged[last].high = max(merged[last].high, next.high)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func (s set) complement() set {
	var others set
	next := rune(0)
	for _, r := range s {
		if r.low > next {
			others = append(others, span{next, r.low - 1})
		}
		next = r.high + 1
	}
	if next <= unicode.MaxRune {
		others = append(others, span{next, unicode.MaxRune})
	}
	return others
}

func (s set) intersect(other set) set { return union(s.complement(), other.complement()).complement() }

// withOtherCases adds the other cases of the letters in r, up to last.
func (r span) withOtherCases(last rune) set {
	s := set{r}
	for c := r.low; c <= min(r.high, last); c++ {
		for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
			if other <= last {
				s = append(s, span{other, other})
			}
		}
	}
	return union(s)
}

// String returns the set as a class for Go's regexp.
func (s set) String() string {
	// Go's regexp would take a lone surrogate for U+FFFD.
	if len(s) == 0 || len(s) == 1 && s[0].low == s[0].high && !utf8.ValidRune(s[0].low) {
		return `[^\x{0}-\x{10ffff}]`
	}
	text := []byte{'['}
	for _, r := range s {
		text = fmt.Appendf(text, `\x{%x}`, r.low)
		if r.high > r.low {
			text = fmt.Appendf(text, `-\x{%x}`, r.high)
		}
	}
	return string(append(text, ']'))
}

func (s set) exceedsASCII() bool { return len(s) > 0 && s[len(s)-1].high >= utf8.RuneSelf }

func (s set) has(c rune) bool {
	i, _ := slices.BinarySearchFunc(s, c, func(r span, c rune) int { return cmp.Compare(r.high, c) })
	return i < len(s) && s[i].low <= c
}
