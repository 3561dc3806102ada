package config

import (
	"strings"
	"unicode/utf8"
)

// An OffsetError is the cause of a [ConfigError] that is at one place in the value,
// such as a mistake in an expression.
type OffsetError struct {
	Offset int // in bytes, from the start of the value without its leading white space
	Err    error
}

// Error leaves out the offset, which means little until [File.Locate] has placed it.
func (e *OffsetError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *OffsetError) Unwrap() error { return e.Err }

// Locate returns where in the file a byte of a value is written, through any escapes
// and continued lines. entryLine is the [Entry.Line] of the value. Columns count
// characters from 1.
func (f *File) Locate(entryLine, offset int) (line, column int) {
	lines := lineReader{rest: f.text}
	for lines.number < entryLine-1 {
		lines.cut()
	}
	again := lines
	entry, _ := again.next()
	_, value := splitEntry(entry)
	at := len(entry) - len(value) + writtenLength(value, offset)
	for {
		whole := lines.cut()
		part := strings.TrimLeft(whole, blanks)
		if lines.number >= again.number || at < len(part)-1 {
			return lines.number, utf8.RuneCountInString(whole[:len(whole)-len(part)+min(at, len(part))]) + 1
		}
		at -= len(part) - 1 // without the backslash that continues it
	}
}

// writtenLength returns how many bytes of written text give the first n of its value.
func writtenLength(written string, n int) int {
	rest := written
	for n > 0 && rest != "" {
		size := 1
		switch {
		case strings.HasPrefix(rest, `\u`):
			var r rune
			r, rest = new(unescaper).cutRune(rest[2:])
			size = utf8.RuneLen(r)
		case rest[0] == '\\' && len(rest) > 1:
			rest = rest[2:]
		default:
			rest = rest[1:]
		}
		n -= size
	}
	return len(written) - len(rest)
}
