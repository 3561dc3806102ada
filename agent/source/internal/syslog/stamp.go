package syslog

import (
	"slices"
	"time"
)

type stampKind uint8

const (
	noStamp  stampKind = iota // written as -
	isoStamp                  // 2003-10-11T22:14:15.003Z
	bsdStamp                  // Oct 11 22:14:15
)

var months = []string{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}

// A stamp is a time as it is written. Its numbers may be out of range.
type stamp struct {
	kind                        stampKind
	zoned                       bool
	year, month, day            int // month is 0 for an unknown name
	hour, minute, second, milli int
	fractionDigits              int
	offset                      time.Duration // east of UTC
}

// read returns the size of the time that text begins with, or 0.
func (s *stamp) read(text []byte) int {
	*s = stamp{}
	switch first := at(text, 0); {
	case first == '-':
		return 1
	case isUpper(first):
		return s.readBSD(text)
	}
	return s.readISO(text)
}

func (s *stamp) readISO(text []byte) int {
	const date = "0000-00-00T"
	if !hasShape(text, date) || !s.readClock(text[len(date):]) {
		return 0
	}
	s.kind, s.year, s.month, s.day = isoStamp, number(text[:4]), number(text[5:7]), number(text[8:10])
	size := len(date) + len(clockShape)
	if hasShape(text[size:], ".0") {
		fraction := text[size+1:]
		s.fractionDigits = digits(fraction, len(fraction))
		milli := [...]byte{'0', '0', '0'}
		copy(milli[:], fraction[:s.fractionDigits])
		s.milli = number(milli[:])
		size += 1 + s.fractionDigits
	}
	switch zone := text[size:]; {
	case at(zone, 0) == 'Z':
		s.zoned = true
		size++
	case hasShape(zone, "+00:00"), hasShape(zone, "-00:00"):
		s.zoned, s.offset = true, time.Duration(number(zone[1:3])*60+number(zone[4:6]))*time.Minute
		if zone[0] == '-' {
			s.offset = -s.offset
		}
		size += len("+00:00")
	}
	return size
}

func (s *stamp) readBSD(text []byte) int {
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
	s.kind, s.month, s.day = bsdStamp, slices.Index(months, string(text[:3]))+1, number(text[day:end])
	return end + 1 + len(clockShape)
}

const clockShape = "00:00:00"

func (s *stamp) readClock(text []byte) bool {
	if !hasShape(text, clockShape) {
		return false
	}
	s.hour, s.minute, s.second = number(text[:2]), number(text[3:5]), number(text[6:8])
	return true
}

// hasShape reports whether text begins with shape, in which 0 is any digit.
func hasShape(text []byte, shape string) bool {
	if len(text) < len(shape) {
		return false
	}
	for i, c := range text[:len(shape)] {
		if c != shape[i] && (shape[i] != '0' || !isDigit(c)) {
			return false
		}
	}
	return true
}

// isExact reports whether the numbers are in range, and an ISO time has a zone.
func (s *stamp) isExact() bool {
	if s.kind == noStamp {
		return true
	}
	// A BSD time has the year 0, which is a leap year.
	day := time.Date(s.year, time.Month(s.month), s.day, 0, 0, 0, 0, time.UTC)
	return (s.zoned || s.kind == bsdStamp) && s.month >= 1 && s.month <= 12 && day.Day() == s.day &&
		s.hour < 24 && s.minute < 60 && s.second < 60
}

// resolve returns the time in zone, unless it has its own. If it has no year, it
// gets the last that does not put it after latest.
func (s *stamp) resolve(zone *time.Location, latest time.Time) time.Time {
	if s.zoned {
		zone = time.UTC
	}
	in := func(year int) time.Time {
		return time.Date(year, time.Month(s.month), s.day, s.hour, s.minute, s.second, s.milli*int(time.Millisecond), zone)
	}
	if s.kind == isoStamp {
		return in(s.year).Add(-s.offset)
	}
	year := latest.In(zone).Year()
	if t := in(year); !t.After(latest) {
		return t
	}
	return in(year - 1)
}
