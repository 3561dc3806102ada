package javaregex

import "unicode/utf8"

// A node is a part of a pattern, with its flags applied.
type node struct {
	extent
	kind  kind
	parts []node

	chars  set     // of oneChar
	text   string  // of literal
	counts counts  // of repeat
	group  int     // of capture
	anchor *anchor // of assertion
	// negated is set on a look-around that must not match.
	negated bool
}

type kind uint8

const (
	sequence kind = iota
	choice
	literal
	oneChar
	repeat
	capture
	atomic
	lookAhead
	lookBehind
	assertion
	backReference
)

// An extent is how many characters a part of a pattern can match.
type extent struct {
	least  int
	varies bool
}

type counts struct {
	least, most int
	lazy        bool
}

func wrap(k kind, inner node) node { return node{extent: inner.extent, kind: k, parts: []node{inner}} }

func charNode(s set) node {
	// U+FFFD also stands for each byte that is not UTF-8.
	if len(s) == 1 && s[0].low == s[0].high && utf8.ValidRune(s[0].low) && s[0].low != utf8.RuneError {
		return node{extent: extent{least: 1}, kind: literal, chars: s, text: string(s[0].low)}
	}
	return node{extent: extent{least: 1}, kind: oneChar, chars: s}
}

// maxLiteral keeps the joining of literals from taking quadratic time.
const maxLiteral = 256

// add appends part to a sequence, and joins literals.
func (n *node) add(part node) {
	n.extent = extent{min(n.least+part.least, maxRepeat), n.varies || part.varies}
	if len(n.parts) > 0 && part.kind == literal {
		if last := &n.parts[len(n.parts)-1]; last.kind == literal && len(last.text) < maxLiteral {
			last.text, last.least, last.chars = last.text+part.text, last.least+part.least, nil
			return
		}
	}
	n.parts = append(n.parts, part)
}

// simplified returns the part of a sequence or a choice that has only one.
func (n *node) simplified() node {
	if len(n.parts) == 1 {
		return n.parts[0]
	}
	return *n
}

// needs returns the longest text that an input must have for n to match in it.
func (n *node) needs() (text string) {
	if n.kind == choice || n.negated || n.kind == repeat && n.counts.least == 0 {
		return ""
	}
	text = n.text
	for i := range n.parts {
		if other := n.parts[i].needs(); len(other) > len(text) {
			text = other
		}
	}
	return text
}

// starts returns what can come first in a match of n and then of what starts as follow does.
func (n *node) starts(follow starts) (s starts) {
	switch n.kind {
	case literal:
		s.bytes[n.text[0]] = true
	case oneChar:
		for _, r := range n.chars {
			for c := r.low; c <= min(r.high, utf8.RuneSelf-1); c++ {
				s.bytes[c] = true
			}
		}
		for c := utf8.RuneSelf; c < len(s.bytes) && n.chars.exceedsASCII(); c++ {
			s.bytes[c] = true
		}
	case sequence:
		s = follow
		for i := len(n.parts) - 1; i >= 0; i-- {
			s = n.parts[i].starts(s)
		}
	case lookAhead, lookBehind, assertion:
		s = follow
	default:
		for i := range n.parts {
			s.add(n.parts[i].starts(follow))
		}
		if n.kind == repeat && n.counts.least == 0 {
			s.add(follow)
		}
	}
	return s
}

// starts has the bytes at which a match can begin, and whether it can at the end of the input.
type starts struct {
	bytes [256]bool
	end   bool
}

func anyStart() (s starts) {
	for c := range s.bytes {
		s.bytes[c] = true
	}
	s.end = true
	return s
}

func (s *starts) add(other starts) {
	for c, has := range other.bytes {
		s.bytes[c] = s.bytes[c] || has
	}
	s.end = s.end || other.end
}

func (s *starts) overlaps(other starts) bool {
	for c, has := range other.bytes {
		if has && s.bytes[c] {
			return true
		}
	}
	return false
}

func (s *starts) allow(input []byte, at int) bool {
	if at < len(input) {
		return s.bytes[input[at]]
	}
	return s.end
}
