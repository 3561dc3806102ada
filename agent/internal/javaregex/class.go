package javaregex

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// class reads what follows a [. A ^ negates the whole class, intersections included.
func (p *parser) class() set {
	defer p.nest()()
	var negated bool
	p.rest, negated = strings.CutPrefix(p.rest, "^")
	s := p.classOperand(true)
	for p.accept("&&") {
		s = s.intersect(p.classOperand(false))
	}
	if !p.accept("]") {
		p.fail(errors.New("a closing ] is missing"))
	}
	if negated {
		return s.complement()
	}
	return s
}

// classOperand reads up to ] or &&. At the start of a class, ] is a member.
func (p *parser) classOperand(atStart bool) set {
	var members []set
	for p.peek() != endOfPattern && !strings.HasPrefix(p.rest, "&&") {
		if p.peek() == ']' && (len(members) > 0 || !atStart) {
			break
		}
		members = append(members, p.classMember())
	}
	if len(members) == 0 && p.rest != "" {
		p.fail(errors.New("&& needs characters on both sides"))
	}
	return union(members...)
}

func (p *parser) classMember() set {
	low := p.next()
	switch low {
	case '[':
		return p.class()
	case '\\':
		c := p.nextRaw()
		if s, ok := p.escapedClass(c); ok {
			return s
		}
		low = p.escapedChar(c)
	}
	if p.peek() != '-' || p.rest == "-" || p.rest[1] == ']' || p.rest[1] == '[' {
		return p.cased(span{low, low})
	}
	p.next()
	high := p.next()
	if high == '\\' {
		high = p.escapedChar(p.nextRaw())
	}
	if high < low {
		p.fail(fmt.Errorf("the range from %q to %q ends before it starts", low, high))
		return nil
	}
	return p.cased(span{low, high})
}

// escapedClass returns the class for which a backslash and c stand, if any.
func (p *parser) escapedClass(c rune) (s set, ok bool) {
	if !isLetter(c) {
		return nil, false
	}
	switch lower := unicode.ToLower(c); {
	case shorthands[lower] != "":
		s = spans(shorthands[lower])
	case lower == 'p':
		name := string(p.next())
		if name == "{" {
			name = p.until("}")
		}
		var err error
		if s, err = property(name, p.flags.ignoreCase); err != nil {
			p.fail(err)
		}
	default:
		return nil, false
	}
	if unicode.IsUpper(c) {
		s = s.complement()
	}
	return s, true
}

// cased returns r, with the other cases of its letters under (?i).
func (p *parser) cased(r span) set { return r.withOtherCases(p.flags.foldLimit()) }

// foldLimit returns the highest character whose case is ignored. Without (?u), Java's
// (?i) applies only to ASCII letters.
func (f flags) foldLimit() rune {
	switch {
	case !f.ignoreCase:
		return 0
	case f.unicodeCase:
		return rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	}
	return unicode.MaxASCII
}
