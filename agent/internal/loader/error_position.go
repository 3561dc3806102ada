package loader

import (
	"errors"
	"strings"
	"unicode"

	"example.com/millrace/config"
)

// within returns the place in s that err points to, or s if it points to none. text is
// the value of s after substitution.
func (s *setting) within(text string, err error) *setting {
	at, ok := errors.AsType[*config.OffsetError](err)
	if !ok || s.parsed == nil {
		return s
	}
	indent := len(s.raw) - len(strings.TrimLeftFunc(s.raw, unicode.IsSpace))
	place := *s
	place.line, place.column = s.parsed.Locate(s.line, indent+writtenOffset(strings.TrimSpace(s.raw), text, at.Offset))
	return &place
}

// writtenOffset converts an offset in text to one in what was written before
// substitution. Between the first reference and the last, it returns the first.
func writtenOffset(written, text string, offset int) int {
	offset = min(offset, len(text))
	if strings.HasPrefix(written, text[:offset]) {
		return offset
	}
	if before, ok := strings.CutSuffix(written, text[offset:]); ok {
		return len(before)
	}
	return max(strings.Index(written, "${"), 0)
}
