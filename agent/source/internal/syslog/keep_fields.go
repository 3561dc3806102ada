package syslog

import (
	"fmt"
	"strings"
)

// Keep is the set of fields that stay in a body.
type Keep uint8

const (
	keepPriority Keep = 1 << iota
	keepVersion
	keepTime
	keepHost
	keepAll // the message unchanged
)

var keepNames = map[string]Keep{
	"priority": keepPriority, "version": keepVersion, "timestamp": keepTime, "hostname": keepHost,
	"all": keepAll, "true": keepAll, "none": 0, "false": 0,
}

// FillsGaps reports whether a field that a message lacks may be written as a dash.
func (k Keep) FillsGaps() bool { return k&keepAll == 0 && k&(keepTime|keepHost) != 0 }

// ParseKeep reads a list such as "timestamp hostname", or all, or none.
func ParseKeep(list string) (keep Keep, err error) {
	for name := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return r < 'a' || r > 'z' }) {
		field, ok := keepNames[name]
		if !ok {
			return 0, fmt.Errorf("there is no field %q", name)
		}
		keep |= field
	}
	return keep, nil
}

// appendBody appends the kept fields and the text after them.
func (k Keep) appendBody(dst []byte, f *fields) []byte {
	if k&keepPriority != 0 {
		dst = append(append(append(dst, '<'), f.priority...), '>')
	}
	if k&keepVersion != 0 && len(f.version) > 0 {
		dst = append(append(dst, f.version...), ' ')
	}
	if k&keepTime != 0 {
		dst = append(append(dst, f.time...), ' ')
	}
	if k&keepHost != 0 {
		dst = append(append(dst, f.host...), ' ')
	}
	return append(dst, f.body...)
}
