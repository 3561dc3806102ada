// Package javatime parses times by the patterns of Joda-Time and of Java's
// SimpleDateFormat, and formats them by those of SimpleDateFormat.
//
// Names and week numbers are those of the US English locale, and the calendar
// is Gregorian for all years. A [Formatter] or [Parser] is safe for concurrent
// use.
package javatime

import (
	"errors"
	"fmt"
	"strings"
)

// A Dialect says what a pattern's letters mean.
type Dialect int

// The dialects.
const (
	Joda Dialect = iota
	SimpleDateFormat
)

type kind int

// The kinds up to fraction are always written as numbers.
const (
	year kind = iota
	century
	isoWeekYear
	isoWeek
	usWeekYear
	usWeek
	weekOfMonth
	weekdayInMonth
	weekday
	month
	dayOfYear
	day
	hour0To23
	hour1To24
	hour0To11
	hour1To12
	minute
	second
	millisecond
	fraction

	literal
	era
	monthName
	weekdayName
	halfDay
	zoneName
	zoneID
	offset    // +0800
	isoOffset // Z, or by its width +08, +0800 or +08:00
)

var commonLetters = map[byte]kind{
	'G': era, 'y': year, 'M': month, 'D': dayOfYear, 'd': day, 'E': weekdayName, 'a': halfDay,
	'H': hour0To23, 'k': hour1To24, 'K': hour0To11, 'h': hour1To12, 'm': minute, 's': second,
	'z': zoneName, 'Z': offset,
}

var ownLetters = [...]map[byte]kind{
	Joda: {'C': century, 'Y': year, 'x': isoWeekYear, 'w': isoWeek, 'e': weekday, 'S': fraction},
	SimpleDateFormat: {
		'Y': usWeekYear, 'w': usWeek, 'W': weekOfMonth, 'F': weekdayInMonth, 'u': weekday,
		'L': month, 'S': millisecond, 'X': isoOffset,
	},
}

// A field is a run of one letter, or literal text.
type field struct {
	kind kind
	text string // as the pattern has it, unquoted
}

func (f field) width() int    { return len(f.text) }
func (f field) numeric() bool { return f.kind <= fraction }

func split(pattern string, dialect Dialect) ([]field, error) {
	if pattern == "" {
		return nil, errors.New("the date pattern is empty")
	}
	var fields []field
	for rest := pattern; rest != ""; {
		next := field{kind: literal}
		var err error
		if isLetter(rest[0]) {
			run := len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			next, err = letterField(rest[:run], dialect)
			rest = rest[run:]
		} else {
			next.text, rest, err = cutLiteral(rest)
		}
		if err != nil {
			return nil, err
		}
		fields = append(fields, next)
	}
	return fields, nil
}

func letterField(run string, dialect Dialect) (field, error) {
	k, ok := commonLetters[run[0]]
	if !ok {
		k, ok = ownLetters[dialect][run[0]]
	}
	switch width := len(run); {
	case !ok:
		return field{}, fmt.Errorf("%c is not a date pattern letter; put literal text in single quotes", run[0])
	case k == isoOffset && width > 3:
		return field{}, errors.New("the date pattern has too many X letters in a row; write a zone offset as X, XX or XXX")
	case k == month && width >= 3:
		k = monthName
	case k == offset && dialect == Joda && width >= 3:
		k = zoneID
	}
	return field{kind: k, text: run}, nil
}

// cutLiteral reads up to the next letter that is not quoted.
func cutLiteral(s string) (text, rest string, err error) {
	var out []byte
	quoted := false
	for ; s != "" && (quoted || !isLetter(s[0])); s = s[1:] {
		switch {
		case strings.HasPrefix(s, "''"):
			out, s = append(out, '\''), s[1:]
		case s[0] == '\'':
			quoted = !quoted
		default:
			out = append(out, s[0])
		}
	}
	if quoted {
		return "", "", errors.New("a quote in the date pattern is not closed")
	}
	return string(out), s, nil
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
