package javatime

import (
	"fmt"
	"strconv"
	"time"
)

// A Formatter writes times by one pattern.
type Formatter struct{ fields []field }

// NewFormatter reads a [SimpleDateFormat] pattern. It refuses a zone's long name
// (zzzz), which Go's zone data lacks.
func NewFormatter(pattern string) (*Formatter, error) {
	fields, err := split(pattern, SimpleDateFormat)
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		if f.kind == zoneName && f.width() >= 4 {
			return nil, fmt.Errorf("a zone's long name (%s) is not supported; use z or Z", f.text)
		}
	}
	return &Formatter{fields}, nil
}

// Format returns t as text, in t's own zone.
func (f *Formatter) Format(t time.Time) string { return string(f.Append(nil, t)) }

// Append is like [Formatter.Format], and appends to dst.
func (f *Formatter) Append(dst []byte, t time.Time) []byte {
	for _, part := range f.fields {
		if part.numeric() {
			dst = part.appendNumber(dst, t)
		} else {
			dst = part.appendText(dst, t)
		}
	}
	return dst
}

func (f field) appendNumber(dst []byte, t time.Time) []byte {
	n := f.kind.of(t)
	if f.width() == 2 && (f.kind == year || f.kind == usWeekYear) {
		n %= 100
	}
	return appendPadded(dst, n, f.width())
}

// of returns the value of a numeric field.
func (k kind) of(t time.Time) int {
	switch k {
	case year:
		return t.Year()
	case usWeekYear:
		return saturday(t).Year()
	case usWeek:
		return (saturday(t).YearDay() + 6) / 7
	case weekOfMonth:
		return (t.Day() + int(time.Saturday-t.Weekday()) + 6) / 7
	case weekdayInMonth:
		return (t.Day() + 6) / 7
	case weekday:
		return (int(t.Weekday())+6)%7 + 1
	case month:
		return int(t.Month())
	case dayOfYear:
		return t.YearDay()
	case day:
		return t.Day()
	case hour0To23:
		return t.Hour()
	case hour1To24:
		return (t.Hour()+23)%24 + 1
	case hour0To11:
		return t.Hour() % 12
	case hour1To12:
		return (t.Hour()+11)%12 + 1
	case minute:
		return t.Minute()
	case second:
		return t.Second()
	default:
		return t.Nanosecond() / int(time.Millisecond)
	}
}

// saturday returns the last day of t's US week, which gives the week its year.
func saturday(t time.Time) time.Time { return t.AddDate(0, 0, int(time.Saturday-t.Weekday())) }

var isoOffsetLayouts = [...]string{1: "Z07", 2: "Z0700", 3: "Z07:00"}

func (f field) appendText(dst []byte, t time.Time) []byte {
	switch f.kind {
	case era:
		if t.Year() < 1 {
			return append(dst, "BC"...)
		}
		return append(dst, "AD"...)
	case monthName:
		return f.appendName(dst, t.Month().String())
	case weekdayName:
		return f.appendName(dst, t.Weekday().String())
	case halfDay:
		return t.AppendFormat(dst, "PM")
	case zoneName:
		return t.AppendFormat(dst, "MST")
	case offset:
		return t.AppendFormat(dst, "-0700")
	case isoOffset:
		return t.AppendFormat(dst, isoOffsetLayouts[f.width()])
	default:
		return append(dst, f.text...)
	}
}

func (f field) appendName(dst []byte, name string) []byte {
	if f.width() < 4 {
		name = name[:3]
	}
	return append(dst, name...)
}

func appendPadded(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
