package javaregex

import (
	"errors"
	"fmt"
	"regexp"
)

// group reads what follows a (.
func (p *parser) group() node {
	defer p.nest()()
	outer := p.flags
	switch {
	case !p.accept("?"):
		return p.capture()
	case p.accept("="):
		return node{kind: lookAhead, parts: []node{p.body(outer)}}
	case p.accept("!"):
		return node{kind: lookAhead, parts: []node{p.body(outer)}, negated: true}
	case p.accept("<="):
		return node{kind: lookBehind, parts: []node{p.body(outer)}}
	case p.accept("<!"):
		return node{kind: lookBehind, parts: []node{p.body(outer)}, negated: true}
	case p.accept(">"):
		return wrap(atomic, p.body(outer))
	case p.accept("<"), p.fieldNames && p.accept("P<"):
		p.nameNextGroup(p.until(">"))
		return p.capture()
	}
	p.readFlags()
	if p.accept(")") { // the flags apply to the end of the enclosing group
		return node{kind: flagChange}
	}
	if !p.accept(":") {
		p.fail(errors.New("unknown kind of group after (?; Java writes a named group as (?<name>...)"))
	}
	return p.body(outer)
}

// body reads to the end of a group, and restores the outer flags.
func (p *parser) body(outer flags) node {
	inner := p.alternatives()
	if !p.accept(")") {
		p.fail(errors.New("a closing ) is missing"))
	}
	p.flags = outer
	return inner
}

func (p *parser) capture() node {
	p.groups++
	group := p.groups
	n := wrap(capture, p.body(p.flags))
	n.group = group
	return n
}

var (
	groupName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
	fieldName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (p *parser) nameNextGroup(name string) {
	switch {
	case !groupName.MatchString(name) && (!p.fieldNames || !fieldName.MatchString(name)):
		p.fail(fmt.Errorf("the group name %q is not a letter followed by letters and digits", name))
	case p.names[name] != 0:
		p.fail(fmt.Errorf("two groups are named %q", name))
	}
	p.names[name] = p.groups + 1
}

func (p *parser) readFlags() {
	f := &p.flags
	byLetter := map[rune]*bool{
		'i': &f.ignoreCase, 'u': &f.unicodeCase, 'm': &f.multiline, 's': &f.dotAll, 'd': &f.unixLines, 'x': &f.comments,
	}
	for on := true; ; p.next() {
		switch c := p.peek(); {
		case byLetter[c] != nil:
			*byLetter[c] = on
		case c == '-' && on:
			on = false
		case c == 'U' || c == 'c':
			p.fail(fmt.Errorf(`the flag (?%c) is not supported; use Unicode classes such as \p{L}`, c))
		default:
			return
		}
	}
}
