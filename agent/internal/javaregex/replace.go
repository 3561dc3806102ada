package javaregex

import (
	"errors"
	"fmt"
	"strings"
)

// maxGrowth is how many bytes replacing may add to an input.
const maxGrowth = 64 << 20

// A Replacer replaces the matches of one pattern. It is safe for concurrent use.
type Replacer struct {
	re    *Regexp
	parts []part
	tail  string
}

// A part is literal text and the group that follows it.
type part struct {
	text  string
	group int
}

// Replacer reads a replacement in Java's syntax: $1 and ${name} are groups, and
// a backslash makes the next character literal.
func (re *Regexp) Replacer(replacement string) (*Replacer, error) {
	r := &Replacer{re: re}
	var text []byte
	for rest := replacement; rest != ""; {
		switch {
		case rest == `\`:
			return nil, errors.New("the replacement ends in a backslash that escapes nothing")
		case rest[0] == '\\':
			text, rest = append(text, rest[1]), rest[2:]
		case rest[0] == '$':
			group, after, err := re.cutGroup(rest[1:])
			if err != nil {
				return nil, err
			}
			r.parts = append(r.parts, part{string(text), group})
			text, rest = text[:0], after
		default:
			text, rest = append(text, rest[0]), rest[1:]
		}
	}
	r.tail = string(text)
	return r, nil
}

// cutGroup reads what follows a $.
func (re *Regexp) cutGroup(s string) (group int, rest string, err error) {
	if inner, ok := strings.CutPrefix(s, "{"); ok {
		name, rest, closed := strings.Cut(inner, "}")
		group = re.names[name]
		if group == 0 || !closed {
			return 0, "", fmt.Errorf("the pattern has no group named %q", name)
		}
		return group, rest, nil
	}
	if s == "" || !isDigit(rune(s[0])) {
		return 0, "", errors.New("a $ must be followed by a group's number or {name}; a backslash makes it literal")
	}
	group, rest = cutGroupNumber(s, re.groups)
	if group > re.groups {
		return 0, "", fmt.Errorf("the pattern has no group %d", group)
	}
	return group, rest, nil
}

// cutGroupNumber reads one digit, and more for as long as they name a group.
func cutGroupNumber(s string, groups int) (n int, rest string) {
	n, rest = int(s[0]-'0'), s[1:]
	for rest != "" && isDigit(rune(rest[0])) && n*10+int(rest[0]-'0') <= groups {
		n, rest = n*10+int(rest[0]-'0'), rest[1:]
	}
	return n, rest
}

// ReplaceAll returns a copy of input with every match replaced, or nil if there
// is no match. It fails with [ErrMemoryLimit] rather than add more than 64 MiB.
func (r *Replacer) ReplaceAll(input []byte) ([]byte, error) {
	var out []byte
	done, tooLarge := 0, false
	err := r.re.each(input, func(match []int) bool {
		tooLarge = len(out)+r.size(match)-(done+match[1]-match[0]) > maxGrowth
		if tooLarge {
			return false
		}
		if out == nil {
			out = make([]byte, 0, len(input)+len(r.tail))
		}
		out = append(out, input[done:match[0]]...)
		for _, p := range r.parts {
			out = append(out, p.text...)
			if start := match[2*p.group]; start >= 0 {
				out = append(out, input[start:match[2*p.group+1]]...)
			}
		}
		out, done = append(out, r.tail...), match[1]
		return true
	})
	if tooLarge {
		return nil, ErrMemoryLimit
	}
	if err != nil || out == nil {
		return nil, err
	}
	return append(out, input[done:]...), nil
}

// size returns the length of what replaces match.
func (r *Replacer) size(match []int) int {
	size := len(r.tail)
	for _, p := range r.parts {
		size += len(p.text) + match[2*p.group+1] - match[2*p.group]
	}
	return size
}

// Split returns the pieces of s between matches, without the empty ones.
func (re *Regexp) Split(s string) ([]string, error) {
	var pieces []string
	done := 0
	cut := func(match []int) bool {
		if match[0] > done {
			pieces = append(pieces, s[done:match[0]])
		}
		done = match[1]
		return true
	}
	err := re.each([]byte(s), cut)
	cut([]int{len(s), len(s)})
	return pieces, err
}
