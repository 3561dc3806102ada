package javaregex

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxPattern     = 256 << 10
	maxTranslation = 8 << 20 // a class such as \p{L} takes 10 KiB
	maxNesting     = 200
	maxRepeat      = 100_000
)

// A translator writes a Java pattern in the syntax of both libraries, and returns
// its tree. It applies the flags itself, and leaves groups unnamed, since regexp2
// would number named ones last.
type translator struct {
	scanner
	linear, backtracking []byte
	hazards              hazard

	groups       int
	names        map[string]int
	highestRef   int
	depth        int
	orderedParts int // groups and the like, whose result depends on the direction of matching
}

func translate(pattern string) (*translator, node, error) {
	if len(pattern) > maxPattern {
		return nil, node{}, fmt.Errorf("the pattern is longer than %d bytes", maxPattern)
	}
	t := &translator{scanner: scanner{rest: expandQuotes(pattern)}, names: map[string]int{}}
	root := t.alternatives()
	if t.rest != "" {
		t.fail(errors.New("a ) closes no group"))
	}
	if t.highestRef > t.groups {
		t.fail(fmt.Errorf(`\%d refers to a group that the pattern lacks`, t.highestRef))
	}
	return t, root, t.err
}

func (t *translator) emit(text string) { t.emitEach(text, text) }

func (t *translator) emitEach(linear, backtracking string) {
	t.linear = append(t.linear, linear...)
	t.backtracking = append(t.backtracking, backtracking...)
	if len(t.backtracking) > maxTranslation {
		t.fail(errors.New("the pattern has too many large classes"))
	}
}

// nest counts a level of brackets, until its result is called.
func (t *translator) nest() (leave func()) {
	if t.depth++; t.depth > maxNesting {
		t.fail(fmt.Errorf("brackets nest more than %d deep", maxNesting))
	}
	return func() { t.depth-- }
}

func (t *translator) alternatives() node {
	all := wrap(choice, t.sequence())
	for t.accept("|") {
		t.emit("|")
		other := t.sequence()
		all.extent = extent{min(all.least, other.least), all.varies || other.extent != all.extent}
		all.parts = append(all.parts, other)
	}
	return all.simplified()
}

func (t *translator) sequence() node {
	all := node{kind: sequence}
	for c := t.peek(); c != endOfPattern && c != '|' && c != ')'; c = t.peek() {
		start, lineBreak := len(t.backtracking), strings.HasPrefix(t.rest, `\R`)
		part := t.atom()
		if len(t.backtracking) > start { // (?i) leaves nothing to repeat
			part = t.repetition(start, part, lineBreak)
		}
		all.add(part)
	}
	return all.simplified()
}

// repetition reads the quantifier, if any, of the atom written from start on.
func (t *translator) repetition(start int, atom node, lineBreak bool) node {
	text, least, most := t.quantifier()
	if text == "" {
		return atom
	}
	if lineBreak { // Java does not split \r\n to satisfy a count
		atom = t.makeAtomic(start, atom)
	}
	if atom.least == 0 && most != 1 { // Go captures otherwise in a loop that makes no progress
		t.hazards |= anyInput
	}
	t.separateFromLoop(start)
	t.emit(text)
	n := wrap(repeat, atom)
	n.extent = extent{int(min(int64(atom.least)*int64(least), maxRepeat)), atom.varies || least != most}
	if n.counts = (counts{least, most, t.accept("?")}); n.counts.lazy {
		t.emit("?")
	} else if t.accept("+") {
		return t.makeAtomic(start, n)
	}
	return n
}

// separateFromLoop keeps regexp2 from merging an atomic loop, written from start on,
// with a loop around it. It would take (?>a+){2} for (?>a{2,}), which is wrong. An
// assertion that always holds is enough to come between them.
func (t *translator) separateFromLoop(start int) {
	if bytes.Contains(t.backtracking[start:], []byte("(?>")) {
		t.backtracking = append(slices.Insert(t.backtracking, start, []byte("(?:")...), `(?:\b|\B))`...)
	}
}

func (t *translator) makeAtomic(start int, inner node) node {
	t.backtracking = append(slices.Insert(t.backtracking, start, []byte("(?>")...), ')')
	t.hazards |= anyInput
	t.orderedParts++
	return wrap(atomic, inner)
}

const unbounded = -1

var countSyntax = regexp.MustCompile(`^(\d+)(,(\d*))?$`)

func (t *translator) quantifier() (text string, least, most int) {
	switch {
	case t.accept("?"):
		return "?", 0, 1
	case t.accept("*"):
		return "*", 0, unbounded
	case t.accept("+"):
		return "+", 1, unbounded
	case !t.accept("{"):
		return "", 1, 1
	}
	counts := countSyntax.FindStringSubmatch(t.until("}"))
	if counts == nil {
		t.fail(errors.New("a { must start a count such as {2} or {2,5}; a backslash makes it literal"))
		return "", 1, 1
	}
	// On overflow Atoi gives the largest int, which is refused below.
	least, _ = strconv.Atoi(counts[1])
	most = least
	if counts[3] != "" {
		most, _ = strconv.Atoi(counts[3])
	}
	if most < least || most > maxRepeat {
		t.fail(fmt.Errorf("the count {%s} runs backwards or is over %d", counts[0], maxRepeat))
		return "", 1, 1
	}
	if counts[2] == "," {
		return fmt.Sprintf("{%d,}", least), least, unbounded
	}
	return fmt.Sprintf("{%d,%d}", least, most), least, most
}

func (t *translator) atom() node {
	switch c := t.next(); c {
	case '(':
		return t.group()
	case '[':
		return t.oneOf(t.class())
	case '.':
		var excluded set
		if !t.flags.dotAll {
			for _, c := range t.terminators() {
				excluded = append(excluded, span{c, c})
			}
		}
		return t.oneOf(union(excluded).complement())
	case '^':
		return t.assert(t.flags.caret())
	case '$':
		return t.assert(t.flags.dollar())
	case '\\':
		return t.escape()
	case '*', '+', '?', '{':
		t.fail(fmt.Errorf("a %c has nothing to repeat; a backslash makes it literal", c))
		return node{}
	default:
		return t.oneOf(t.cased(span{c, c}))
	}
}

func (t *translator) oneOf(s set) node {
	t.emit(s.String())
	return charNode(s)
}

func (t *translator) assert(a *anchor) node {
	t.emitEach("(?:"+a.linear+")", "(?:"+a.backtracking+")")
	t.hazards |= a.hazards
	return node{kind: assertion, anchor: a}
}

func (t *translator) escape() node {
	if t.rest != "" && '1' <= t.rest[0] && t.rest[0] <= '9' {
		var group int
		group, t.rest = cutGroupNumber(t.rest, t.groups)
		return t.backReference(group)
	}
	c := t.nextRaw()
	switch c {
	case 'A':
		return t.assert(inputStart)
	case 'z':
		return t.assert(inputEnd)
	case 'Z':
		return t.assert(t.flags.lastLineEnd())
	case 'b':
		return t.assert(wordBoundary)
	case 'B':
		return t.assert(notWordBoundary)
	case 'R':
		t.emit(`(?:\r\n|` + spans(lineBreaks).String() + `)`)
		crlf := node{extent: extent{least: 2}, kind: literal, text: "\r\n"}
		return node{extent: extent{least: 1, varies: true}, kind: choice, parts: []node{crlf, charNode(spans(lineBreaks))}}
	case 'k':
		named := t.accept("<")
		group := t.names[t.until(">")]
		if !named || group == 0 {
			t.fail(errors.New(`\k must be followed by the <name> of an earlier group`))
		}
		return t.backReference(group)
	}
	if s, ok := t.escapedClass(c); ok {
		return t.oneOf(s)
	}
	c = t.escapedChar(c)
	return t.oneOf(t.cased(span{c, c}))
}

func (t *translator) backReference(group int) node {
	opener := "(?:"
	if t.flags.anyCase {
		opener = "(?i:"
	}
	t.emit(fmt.Sprintf(`%s\k<%d>)`, opener, group))
	t.hazards |= anyInput
	t.highestRef = max(t.highestRef, group)
	t.orderedParts++
	return node{extent: extent{varies: true}, kind: backReference}
}
