package fields

import (
	"errors"
	"unsafe"

	"example.com/millrace/agent/internal/javaregex"
)

var errNoMatch = errors.New("the body does not match the pattern")

// Regex returns the parser whose fields are the named groups of a pattern's first
// match. A group that takes no part in the match is null.
func Regex(pattern string) (*Parser, error) {
	re, err := javaregex.CompileFields(pattern)
	if err != nil {
		return nil, err
	}
	p := new(Parser)
	var groups []int
	for group, name := range re.GroupNames() {
		if name != "" {
			groups, p.names = append(groups, group), append(p.names, name)
		}
	}
	if groups == nil {
		return nil, errors.New("the pattern has no named group, such as (?<status>[0-9]+)")
	}
	p.split = func(r *Record, line string) (err error) {
		// A search neither changes nor keeps its input.
		r.match, err = re.AppendMatch(r.match[:0], unsafe.Slice(unsafe.StringData(line), len(line)))
		if err != nil {
			return err
		}
		if len(r.match) == 0 {
			return errNoMatch
		}
		for i, group := range groups {
			value := Null
			if start := r.match[2*group]; start >= 0 {
				value = Value{Text: line[start:r.match[2*group+1]]}
			}
			r.add(p.names[i], value)
		}
		return nil
	}
	return p, nil
}
