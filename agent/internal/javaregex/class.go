package javaregex

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// class reads what follows a [. A ^ negates all of it, intersections included.
func (t *translator) class() set {
	defer t.nest()()
	var negated bool
	t.rest, negated = strings.CutPrefix(t.rest, "^")
	s := t.classOperand(true)
	for t.accept("&&") {
		s = s.intersect(t.classOperand(false))
	}
	if !t.accept("]") {
		t.fail(errors.New("a closing ] is missing"))
	}
	if negated {
		return s.complement()
	}
	return s
}

// classOperand reads up to ] or &&. At the start of a class, ] is a member.
func (t *translator) classOperand(atStart bool) set {
	var members []set
	for t.peek() != endOfPattern && !strings.HasPrefix(t.rest, "&&") {
		if t.peek() == ']' && (len(members) > 0 || !atStart) {
			break
		}
		members = append(members, t.classMember())
	}
	if len(members) == 0 && t.rest != "" {
		t.fail(errors.New("&& needs characters on both sides"))
	}
	return union(members...)
}

func (t *translator) classMember() set {
	low := t.next()
	switch low {
	case '[':
		return t.class()
	case '\\':
		c := t.nextRaw()
		if s, ok := t.escapedClass(c); ok {
			return s
		}
		low = t.escapedChar(c)
	}
	if t.peek() != '-' || t.rest == "-" || t.rest[1] == ']' || t.rest[1] == '[' {
		return t.cased(span{low, low})
	}
	t.next()
	high := t.next()
	if high == '\\' {
		high = t.escapedChar(t.nextRaw())
	}
	if high < low {
		t.fail(fmt.Errorf("the range from %q to %q runs backwards", low, high))
		return nil
	}
	return t.cased(span{low, high})
}

// escapedClass returns the class for which a backslash and c stand, if any.
func (t *translator) escapedClass(c rune) (s set, ok bool) {
	if !isLetter(c) {
		return nil, false
	}
	switch lower := unicode.ToLower(c); {
	case shorthands[lower] != "":
		s = spans(shorthands[lower])
	case lower == 'p':
		name := string(t.next())
		if name == "{" {
			name = t.until("}")
		}
		var err error
		if s, err = property(name, t.flags.anyCase); err != nil {
			t.fail(err)
		}
	default:
		return nil, false
	}
	if unicode.IsUpper(c) {
		s = s.complement()
	}
	return s, true
}

// cased applies (?i), which without (?u) concerns ASCII letters only.
func (t *translator) cased(r span) set {
	switch {
	case !t.flags.anyCase:
		return set{r}
	case t.flags.unicodeCase:
		return r.withOtherCases(rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi))
	}
	return r.withOtherCases(unicode.MaxASCII)
}
