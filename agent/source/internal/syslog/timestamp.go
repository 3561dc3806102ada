package syslog

import (
	"slices"
	"time"
)

type timestampKind uint8

const (
	nilTimestamp timestampKind = iota // written as -
	isoTimestamp                      // 2003-10-11T22:14:15.003Z
	bsdTimestamp                      // Oct 11 22:14:15
)

var months = []string{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}

// A timestampFields is a time as it is written. Its numbers may be out of range.
type timestampFields struct {
	kind                        timestampKind
	zoned                       bool
	year, month, day            int // month is 0 for an unknown name
	hour, minute, second, milli int
	isOffsetValid               bool
	offset                      time.Duration // east of UTC
}

// read returns the size of the time that text begins with, or 0.
func (s *timestampFields) read(text []byte) int {
	*s = timestampFields{isOffsetValid: true}
	switch first := at(text, 0); {
	case first == '-':
		return 1
	case isUpper(first):
		return s.readBSD(text)
	}
	return s.readISO(text)
}

func (s *timestampFields) readISO(text []byte) int {
	const date = "0000-00-00T"
	if !hasLayout(text, date) || !s.readClock(text[len(date):]) {
		return 0
	}
	s.kind, s.year, s.month, s.day = isoTimestamp, number(text[:4]), number(text[5:7]), number(text[8:10])
	size := len(date) + len(clockLayout)
	if hasLayout(text[size:], ".0") {
		fraction := text[size+1:]
		length := digits(fraction, len(fraction))
		milli := [...]byte{'0', '0', '0'}
		copy(milli[:], fraction[:length])
		s.milli = number(milli[:])
		size += 1 + length
	}
	switch zone := text[size:]; {
	case at(zone, 0) == 'Z':
		s.zoned = true
		size++
	case hasLayout(zone, "+00:00"), hasLayout(zone, "-00:00"):
		hours, minutes := number(zone[1:3]), number(zone[4:6])
		s.zoned, s.offset = true, time.Duration(hours*60+minutes)*time.Minute
		s.isOffsetValid = hours < 24 && minutes < 60
		if zone[0] == '-' {
			s.offset = -s.offset
		}
		size += len("+00:00")
	}
	return size
}

func (s *timestampFields) readBSD(text []byte) int {
	if !isLower(at(text, 1)) || !isLower(at(text, 2)) || !isSpace(at(text, 3)) {
		return 0
	}
	day := len("Oct ")
	if isSpace(at(text, day)) {
		day++
	}
	end := day + digits(text[day:], 2)
	if end == day || !isSpace(at(text, end)) || !s.readClock(text[end+1:]) {
		return 0
	}
	s.kind, s.month, s.day = bsdTimestamp, slices.Index(months, string(text[:3]))+1, number(text[day:end])
	return end + 1 + len(clockLayout)
}

const clockLayout = "00:00:00"

func (s *timestampFields) readClock(text []byte) bool {
	if !hasLayout(text, clockLayout) {
		return false
	}
	s.hour, s.minute, s.second = number(text[:2]), number(text[3:5]), number(text[6:8])
	return true
}

// hasLayout reports whether text begins with layout, in which 0 is any digit.
func hasLayout(text []byte, layout string) bool {
	if len(text) < len(layout) {
		return false
	}
	for i, c := range text[:len(layout)] {
		if c != layout[i] && (layout[i] != '0' || !isDigit(c)) {
			return false
		}
	}
	return true
}

// resolve returns the time in zone, unless it has its own, and whether there is such
// a time. If it has no year, it gets the latest year that does not put it after latest.
func (s *timestampFields) resolve(zone *time.Location, latest time.Time) (time.Time, bool) {
	const leapSecond = 60
	if s.month < 1 || s.month > 12 || s.hour > 23 || s.minute > 59 || s.second > leapSecond || !s.isOffsetValid {
		return time.Time{}, false
	}
	if s.zoned {
		zone = time.UTC
	}
	in := func(year int) (t time.Time, exists bool) {
		t = time.Date(year, time.Month(s.month), s.day, s.hour, s.minute, s.second, s.milli*int(time.Millisecond), zone)
		return t.Add(-s.offset), s.day >= 1 && s.day <= 28 || time.Date(year, time.Month(s.month), s.day, 0, 0, 0, 0, time.UTC).Day() == s.day
	}
	if s.kind == isoTimestamp {
		return in(s.year)
	}
	year := latest.In(zone).Year()
	if t, exists := in(year); exists && !t.After(latest) {
		return t, true
	}
	return in(year - 1)
}
