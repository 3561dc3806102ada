package javaregex

import "regexp"

// A linearEngine runs a pattern on Go's regexp, one match at a time. FindAll would
// hold every match at once, and skip an empty one that follows another.
type linearEngine struct {
	first *regexp.Regexp
	// later has one character before the pattern. Go cannot begin a search inside its
	// input, and anchors must see what comes before.
	later *regexp.Regexp
}

// newLinearEngine returns nil for a pattern that Go refuses, as for a large count.
func newLinearEngine(pattern string) *linearEngine {
	first, err := regexp.Compile(pattern)
	if err != nil {
		return nil
	}
	later, err := regexp.Compile(`(?s:.)(` + pattern + `)`)
	if err != nil {
		return nil
	}
	return &linearEngine{first: first, later: later}
}

// find returns the first match that begins at or after from, or nil.
func (l *linearEngine) find(input []byte, from int) []int {
	if from == 0 {
		return l.first.FindSubmatchIndex(input)
	}
	start := beforeChar(input, from)
	match := l.later.FindSubmatchIndex(input[start:])
	if match == nil {
		return nil
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] = start + offset
		}
	}
	return match[2:]
}
