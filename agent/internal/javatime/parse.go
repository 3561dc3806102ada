package javatime

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Parser returns the time that text gives, in zone unless text names a zone. Its errors
// are logged, so they must not quote text.
type Parser func(text string, zone *time.Location) (time.Time, error)

type patternParser struct {
	fields      []field
	dialect     Dialect
	defaultYear int
}

// NewParser reads pattern. It refuses fields that count weeks or centuries.
//
// In both dialects the whole text must match the pattern, a field out of its
// range is an error, and the day of the week is read and ignored.
// SimpleDateFormat's S counts milliseconds, but more than three digits are read
// as the fraction that they were meant to be.
func NewParser(pattern string, dialect Dialect) (Parser, error) {
	fields, err := split(pattern, dialect)
	if err != nil {
		return nil, err
	}
	p := &patternParser{fields: fields, dialect: dialect, defaultYear: 1970}
	for _, f := range fields {
		switch f.kind {
		case century, isoWeekYear, isoWeek, usWeekYear, usWeek, weekOfMonth, weekdayInMonth:
			return nil, fmt.Errorf("%s is a week or century field, which cannot be parsed; for the year, use yyyy", f.text)
		case month, monthName, day, dayOfYear:
			if dialect == Joda {
				p.defaultYear = 2000
			}
		default:
		}
	}
	return p.parse, nil
}

// A parseState is the state of one call of a Parser.
type parseState struct {
	rest   string
	values [fraction + 1]int
	seen   [fraction + 1]bool
	pm, bc bool
	zone   *time.Location
}

func (r *parseState) set(k kind, value int) { r.values[k], r.seen[k] = value, true }

func (p *patternParser) parse(text string, zone *time.Location) (time.Time, error) {
	r := parseState{rest: text, zone: zone}
	r.values[year], r.values[month], r.values[day] = p.defaultYear, 1, 1
	for i, f := range p.fields {
		if p.dialect == SimpleDateFormat && f.kind != literal {
			r.rest = strings.TrimLeft(r.rest, " \t")
		}
		at := len(text) - len(r.rest)
		var ok bool
		if f.numeric() {
			adjacent := i+1 < len(p.fields) && p.fields[i+1].numeric()
			ok = r.number(f, p.dialect, adjacent)
		} else {
			ok = r.text(f)
		}
		if !ok {
			return time.Time{}, fmt.Errorf("the date does not match %q at byte %d", f.text, at)
		}
	}
	if r.rest != "" {
		return time.Time{}, fmt.Errorf("the date has extra text after the pattern, at byte %d", len(text)-len(r.rest))
	}
	return r.instant(p.dialect)
}

const maxDigits = 9

var limits = [fraction + 1]struct{ low, high, digits int }{
	year: {0, 999_999, maxDigits}, weekday: {1, 7, 1}, month: {1, 12, 2}, dayOfYear: {1, 366, 3}, day: {1, 31, 2},
	hour0To23: {0, 23, 2}, hour1To24: {1, 24, 2}, hour0To11: {0, 11, 2}, hour1To12: {1, 12, 2},
	minute: {0, 59, 2}, second: {0, 59, 2}, millisecond: {0, 999, 0}, fraction: {0, 999, 0},
}

// number reads a numeric field. adjacent means that another numeric field follows directly.
func (r *parseState) number(f field, dialect Dialect, adjacent bool) bool {
	limit, maxCount := limits[f.kind], maxDigits
	switch {
	case adjacent && (dialect == SimpleDateFormat || f.kind == year):
		maxCount = f.width()
	case dialect == Joda:
		maxCount = max(f.width(), limit.digits)
	}
	n, digits := r.digits(min(maxCount, maxDigits))
	if digits == 0 {
		return false
	}
	switch {
	case f.kind == fraction || f.kind == millisecond && digits > 3:
		for ; digits > 3; digits-- {
			n /= 10
		}
		for ; digits < 3; digits++ {
			n *= 10
		}
	case f.kind == year && digits == 2 && (f.width() == 2 || f.width() == 1 && dialect == SimpleDateFormat):
		earliest := time.Now().Year() - 80
		n = earliest + (n-earliest%100+100)%100
	}
	r.set(f.kind, n)
	return limit.low <= n && n <= limit.high
}

func (r *parseState) digits(maxCount int) (n, count int) {
	for count < min(maxCount, len(r.rest)) && '0' <= r.rest[count] && r.rest[count] <= '9' {
		n = n*10 + int(r.rest[count]-'0')
		count++
	}
	r.rest = r.rest[count:]
	return n, count
}

func (r *parseState) text(f field) bool {
	switch f.kind {
	case literal:
		return r.skip(f.text)
	case era:
		r.bc = r.skip("BC")
		return r.bc || r.skip("AD")
	case halfDay:
		r.pm = r.skip("PM")
		return r.pm || r.skip("AM")
	case monthName:
		for m := time.January; m <= time.December; m++ {
			if r.skipName(m.String()) {
				r.set(month, int(m))
				return true
			}
		}
		return false
	case weekdayName:
		for d := range time.Saturday + 1 {
			if r.skipName(d.String()) {
				return true
			}
		}
		return false
	case zoneID:
		return r.zoneID()
	default:
		return r.zoneOffset()
	}
}

// skip consumes prefix, in any letter case, if it comes next.
func (r *parseState) skip(prefix string) bool {
	if len(r.rest) < len(prefix) || !strings.EqualFold(r.rest[:len(prefix)], prefix) {
		return false
	}
	r.rest = r.rest[len(prefix):]
	return true
}

func (r *parseState) skipName(name string) bool { return r.skip(name) || r.skip(name[:3]) }

func (r *parseState) instant(dialect Dialect) (time.Time, error) {
	v := &r.values
	if r.bc {
		v[year] = 1 - v[year]
	}
	byDayOfYear := r.seen[dayOfYear] && !r.seen[day]
	if byDayOfYear {
		v[month], v[day] = 1, v[dayOfYear]
	}
	nanos := (v[millisecond] + v[fraction]) * int(time.Millisecond)
	wall := time.Date(v[year], time.Month(v[month]), v[day], r.hour(), v[minute], v[second], nanos, time.UTC)
	if wall.Year() != v[year] || !byDayOfYear && wall.Day() != v[day] {
		return time.Time{}, errors.New("the date does not exist in the calendar")
	}
	return inZone(wall, r.zone, dialect)
}

func (r *parseState) hour() int {
	switch {
	case r.seen[hour0To23]:
		return r.values[hour0To23]
	case r.seen[hour1To24]:
		return r.values[hour1To24] % 24
	}
	hour := slices.Max(r.values[hour0To11:hour1To12+1]) % 12
	if r.pm {
		hour += 12
	}
	return hour
}
