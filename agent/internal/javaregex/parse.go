package javaregex

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxPattern = 256 << 10
	maxSpans   = 1 << 19 // in all classes; \p{L} has about 700
	maxNesting = 200
	maxRepeat  = 100_000
)

// A parser builds the tree of a Java pattern. It applies the flags and expands every
// class, so that the engines need to know neither.
type parser struct {
	scanner
	options
	groups           int
	names            map[string]int
	highestReference int
	depth, spans     int
}

func parse(pattern string, opts options) (*parser, node, error) {
	if len(pattern) > maxPattern {
		return nil, node{}, fmt.Errorf("the pattern is longer than %d bytes", maxPattern)
	}
	p := &parser{scanner: scanner{rest: expandQuotes(pattern)}, options: opts, names: map[string]int{}}
	root := p.alternatives()
	if p.rest != "" {
		p.fail(errors.New("a ) has no matching ("))
	}
	if p.highestReference > p.groups {
		p.fail(fmt.Errorf(`\%d refers to a group that does not exist`, p.highestReference))
	}
	return p, root, p.err
}

// nest counts a level of brackets, until its result is called.
func (p *parser) nest() (leave func()) {
	p.depth++
	if p.depth > maxNesting {
		p.fail(fmt.Errorf("brackets are nested more than %d deep", maxNesting))
	}
	return func() { p.depth-- }
}

func (p *parser) alternatives() node {
	all := wrap(choice, p.sequence())
	for p.accept("|") {
		other := p.sequence()
		all.extent = extent{min(all.min, other.min), max(all.max, other.max)}
		all.parts = append(all.parts, other)
	}
	return all.simplified()
}

func (p *parser) sequence() node {
	all := node{kind: sequence}
	for c := p.peek(); c != endOfPattern && c != '|' && c != ')'; c = p.peek() {
		isLineBreak := strings.HasPrefix(p.rest, `\R`)
		if atom := p.atom(); atom.kind != flagChange {
			all.add(p.repetition(atom, isLineBreak))
		}
	}
	return all.simplified()
}

// repetition reads the quantifier of atom, if it has one.
func (p *parser) repetition(atom node, isLineBreak bool) node {
	times, found := p.quantifier()
	if !found {
		return atom
	}
	if isLineBreak { // Java does not split \r\n to satisfy a count
		atom = wrap(atomic, atom)
	}
	times.lazy = p.accept("?")
	n := node{extent: atom.repeated(times), kind: repeat, parts: []node{atom}, counts: times}
	if !times.lazy && p.accept("+") {
		return wrap(atomic, n)
	}
	return n
}

var countSyntax = regexp.MustCompile(`^(\d+)(,(\d*))?$`)

func (p *parser) quantifier() (times counts, found bool) {
	switch {
	case p.accept("?"):
		return counts{min: 0, max: 1}, true
	case p.accept("*"):
		return counts{min: 0, max: unbounded}, true
	case p.accept("+"):
		return counts{min: 1, max: unbounded}, true
	case !p.accept("{"):
		return counts{}, false
	}
	written := countSyntax.FindStringSubmatch(p.until("}"))
	if written == nil {
		p.fail(errors.New("a { must start a count such as {2} or {2,5}; a backslash makes it literal"))
		return counts{}, false
	}
	// On overflow Atoi gives the largest int, which is refused below.
	times.min, _ = strconv.Atoi(written[1])
	times.max, _ = strconv.Atoi(cmp.Or(written[3], written[1]))
	if times.max < times.min || times.max > maxRepeat {
		p.fail(fmt.Errorf("the count {%s} has its minimum above its maximum, or is over %d", written[0], maxRepeat))
		return counts{}, false
	}
	if written[2] == "," {
		times.max = unbounded
	}
	return times, true
}

func (p *parser) atom() node {
	switch c := p.next(); c {
	case '(':
		return p.group()
	case '[':
		return p.oneOf(p.class())
	case '.':
		var excluded set
		if !p.flags.dotAll {
			for _, c := range p.terminators() {
				excluded = append(excluded, span{c, c})
			}
		}
		return p.oneOf(union(excluded).complement())
	case '^':
		return p.flags.caret().node()
	case '$':
		return p.flags.dollar().node()
	case '\\':
		return p.escape()
	case '*', '+', '?', '{':
		p.fail(fmt.Errorf("a %c has nothing to repeat; a backslash makes it literal", c))
		return node{}
	default:
		return p.oneOf(p.cased(span{c, c}))
	}
}

func (p *parser) oneOf(s set) node {
	p.spans += len(s)
	if p.spans > maxSpans {
		p.fail(errors.New("the pattern has too many large character classes"))
	}
	return charNode(s)
}

func (p *parser) escape() node {
	if p.rest != "" && '1' <= p.rest[0] && p.rest[0] <= '9' {
		var group int
		group, p.rest = cutGroupNumber(p.rest, p.groups)
		return p.backReference(group)
	}
	c := p.nextRaw()
	switch c {
	case 'A':
		return inputStart.node()
	case 'z':
		return inputEnd.node()
	case 'Z':
		return p.flags.lastLineEnd().node()
	case 'b':
		return wordBoundary.node()
	case 'B':
		return notWordBoundary.node()
	case 'R':
		crlf := node{extent: extent{2, 2}, kind: literal, text: "\r\n"}
		return node{extent: extent{1, 2}, kind: choice, parts: []node{crlf, charNode(spans(lineBreaks))}}
	case 'k':
		named := p.accept("<")
		group := p.names[p.until(">")]
		if !named || group == 0 {
			p.fail(errors.New(`\k must be followed by the <name> of an earlier group`))
		}
		return p.backReference(group)
	}
	if s, ok := p.escapedClass(c); ok {
		return p.oneOf(s)
	}
	c = p.escapedChar(c)
	return p.oneOf(p.cased(span{c, c}))
}

func (p *parser) backReference(group int) node {
	p.highestReference = max(p.highestReference, group)
	return node{extent: extent{0, maxLength}, kind: backReference, group: group, foldLimit: p.flags.foldLimit()}
}
