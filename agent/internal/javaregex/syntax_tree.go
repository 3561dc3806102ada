package javaregex

import (
	"cmp"
	"unicode"
	"unicode/utf8"
)

// A node is a part of a pattern, with its flags applied.
type node struct {
	extent
	kind  kind
	parts []node

	chars  set     // of oneChar
	text   string  // of literal
	counts counts  // of repeat
	group  int     // of capture and backReference
	anchor *anchor // of assertion
	// foldLimit is the highest character whose case a backReference ignores.
	foldLimit rune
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
	flagChange // such as (?i); the parser applies it, and leaves it out of the tree
)

// An extent is how many characters a part of a pattern can match.
type extent struct{ min, max int }

// maxLength stands in an extent for any length from it up.
const maxLength = 100_000

// counts are how often a quantifier repeats its atom.
type counts struct {
	min, max int
	lazy     bool
}

// unbounded is the max of * and +.
const unbounded = -1

// copies is how many copies of the atom an unrolled loop has.
func (c counts) copies() int { return max(c.min, c.max, 1) }

func (e extent) repeated(times counts) extent {
	if times.max == unbounded {
		times.max = maxLength
	}
	product := func(a, b int) int { return int(min(int64(a)*int64(b), maxLength)) }
	return extent{product(e.min, times.min), product(e.max, times.max)}
}

func wrap(k kind, inner node) node { return node{extent: inner.extent, kind: k, parts: []node{inner}} }

func charNode(s set) node {
	// U+FFFD also stands for each byte that is not UTF-8.
	if len(s) == 1 && s[0].low == s[0].high && utf8.ValidRune(s[0].low) && s[0].low != utf8.RuneError {
		return node{extent: extent{1, 1}, kind: literal, chars: s, text: string(s[0].low)}
	}
	return node{extent: extent{1, 1}, kind: oneChar, chars: s}
}

// maxLiteral keeps the joining of literals from taking quadratic time.
const maxLiteral = 256

// add appends part to a sequence, and joins literals.
func (n *node) add(part node) {
	n.extent = extent{min(n.min+part.min, maxLength), min(n.max+part.max, maxLength)}
	if len(n.parts) > 0 && part.kind == literal {
		if last := &n.parts[len(n.parts)-1]; last.kind == literal && len(last.text) < maxLiteral {
			last.text, last.chars = last.text+part.text, nil
			last.extent = extent{last.min + part.min, last.max + part.max}
			return
		}
	}
	n.parts = append(n.parts, part)
}

// simplified returns the only part of a sequence or a choice, or n if it has several.
func (n *node) simplified() node {
	if len(n.parts) == 1 {
		return n.parts[0]
	}
	return *n
}

// canRepeatEmpty reports whether n, a repeat, is a loop whose body can match no characters.
func (n *node) canRepeatEmpty() bool { return n.parts[0].min == 0 && n.counts.max != 1 }

// unrolledSize counts the nodes that n would have with its counted groups unrolled, up to maxLength.
func (n *node) unrolledSize() int {
	size := 1
	for i := range n.parts {
		size += n.parts[i].unrolledSize()
	}
	if n.kind == repeat && n.parts[0].chars == nil {
		return extent{min: size}.repeated(counts{min: n.counts.copies()}).min
	}
	return min(size, maxLength)
}

// groupRange returns the numbers of the first and last capturing groups in n, or zeros.
func (n *node) groupRange() (first, last int) {
	if n.kind == capture {
		first, last = n.group, n.group
	}
	for i := range n.parts {
		innerFirst, innerLast := n.parts[i].groupRange()
		first, last = cmp.Or(first, innerFirst), max(last, innerLast)
	}
	return first, last
}

// alphabet returns a set that has every character that n can consume.
func (n *node) alphabet() set {
	if n.kind == backReference {
		return set{{0, unicode.MaxRune}}
	}
	sets := []set{n.chars}
	for _, c := range n.text {
		sets = append(sets, set{{c, c}})
	}
	for i := range n.parts {
		sets = append(sets, n.parts[i].alphabet())
	}
	return union(sets...)
}

// requiredText returns the longest literal that an input must contain for n to match in it.
func (n *node) requiredText() (text string) {
	if n.kind == choice || n.negated || n.kind == repeat && n.counts.min == 0 {
		return ""
	}
	text = n.text
	for i := range n.parts {
		if other := n.parts[i].requiredText(); len(other) > len(text) {
			text = other
		}
	}
	return text
}

// starts returns the first bytes of a match of n followed by a part whose first bytes are follow.
func (n *node) starts(follow firstBytes) (s firstBytes) {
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
	case backReference:
		s = anyFirstByte()
	default:
		for i := range n.parts {
			s.add(n.parts[i].starts(follow))
		}
		if n.kind == repeat && n.counts.min == 0 {
			s.add(follow)
		}
	}
	return s
}

// firstBytes has the bytes at which a match can start, and whether one can start at the end of the input.
type firstBytes struct {
	bytes [256]bool
	end   bool
}

func anyFirstByte() (s firstBytes) {
	for c := range s.bytes {
		s.bytes[c] = true
	}
	s.end = true
	return s
}

func (s *firstBytes) add(other firstBytes) {
	for c, has := range other.bytes {
		s.bytes[c] = s.bytes[c] || has
	}
	s.end = s.end || other.end
}

func (s *firstBytes) overlaps(other firstBytes) bool {
	for c, has := range other.bytes {
		if has && s.bytes[c] {
			return true
		}
	}
	return false
}

func (s *firstBytes) allow(input []byte, at int) bool {
	if at < len(input) {
		return s.bytes[input[at]]
	}
	return s.end
}
