package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// group reads what follows a (.
func (t *translator) group() node {
	defer t.nest()()
	outer := t.flags
	switch {
	case !t.accept("?"):
		return t.capture()
	case t.accept("="):
		return t.lookAround("(?=", lookAhead)
	case t.accept("!"):
		return t.lookAround("(?!", lookAhead)
	case t.accept("<="):
		return t.lookAround("(?<=", lookBehind)
	case t.accept("<!"):
		return t.lookAround("(?<!", lookBehind)
	case t.accept(">"):
		t.hazards |= anyInput
		t.orderedParts++
		return wrap(atomic, t.body("(?>", outer))
	case t.accept("<"):
		t.nameNextGroup(t.until(">"))
		return t.capture()
	}
	t.readFlags()
	if t.accept(")") { // the flags hold to the end of the enclosing group
		return node{}
	}
	if !t.accept(":") {
		t.fail(errors.New("(? starts no kind of group that Java has; a named group is (?<name>...)"))
	}
	return t.body("(?:", outer)
}

// body reads to the end of a group, and goes back to the outer flags.
func (t *translator) body(opener string, outer flags) node {
	t.emit(opener)
	inner := t.alternatives()
	if !t.accept(")") {
		t.fail(errors.New("a closing ) is missing"))
	}
	t.emit(")")
	t.flags = outer
	return inner
}

func (t *translator) capture() node {
	t.groups++
	t.orderedParts++
	group := t.groups
	n := wrap(capture, t.body("(", t.flags))
	n.group = group
	return n
}

var groupName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

func (t *translator) nameNextGroup(name string) {
	switch {
	case !groupName.MatchString(name):
		t.fail(fmt.Errorf("the group name %q is not a letter followed by letters and digits", name))
	case t.names[name] != 0:
		t.fail(fmt.Errorf("two groups are named %q", name))
	}
	t.names[name] = t.groups + 1
}

func (t *translator) lookAround(opener string, side kind) node {
	t.hazards |= anyInput
	before := t.orderedParts
	inner := t.body(opener, t.flags)
	// Java matches a look-behind forwards, shortest first, and regexp2 backwards.
	if side == lookBehind && inner.varies && t.orderedParts > before {
		t.fail(errors.New("a look-behind of varying length cannot hold a capturing or atomic group, " +
			"a possessive quantifier or a back-reference; (?:...) groups without capturing"))
	}
	return node{kind: side, parts: []node{inner}, negated: strings.HasSuffix(opener, "!")}
}

func (t *translator) readFlags() {
	f := &t.flags
	byLetter := map[rune]*bool{
		'i': &f.anyCase, 'u': &f.unicodeCase, 'm': &f.multiline, 's': &f.dotAll, 'd': &f.unixLines, 'x': &f.comments,
	}
	for on := true; ; t.next() {
		switch c := t.peek(); {
		case byLetter[c] != nil:
			*byLetter[c] = on
		case c == '-' && on:
			on = false
		case c == 'U' || c == 'c':
			t.fail(fmt.Errorf(`the flag (?%c) is not supported; Unicode classes such as \p{L} are`, c))
		default:
			return
		}
	}
}
