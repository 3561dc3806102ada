package javatime

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/config"
)

// ParserOf returns the parser of a format: millis or seconds since 1970, rfc3339, or
// a SimpleDateFormat pattern.
func ParserOf(format string) (Parser, error) {
	switch strings.ToLower(config.TrimComment(format)) {
	case "millis":
		return epochParser(time.Millisecond, "milliseconds"), nil
	case "seconds":
		return epochParser(time.Second, "seconds"), nil
	case "rfc3339":
		return parseRFC3339, nil
	}
	return NewParser(format, SimpleDateFormat)
}

// Epoch times end before the year 5000, so that a time in a smaller unit is refused.
const maxEpochSeconds = 95_000_000_000

// looksLikeSeconds is true from 2001 to 2286. As milliseconds, such a number would
// put its event in the first months of 1970.
func looksLikeSeconds(n float64) bool { return 1e9 <= n && n < 1e10 }

// epochParser reads a number of units since 1970, with any fraction or exponent.
func epochParser(unit time.Duration, unitName string) Parser {
	perSecond := float64(time.Second / unit)
	return func(text string, _ *time.Location) (time.Time, error) {
		n, err := strconv.ParseFloat(text, 64)
		inRange := n >= 0 && n/perSecond <= maxEpochSeconds
		if err != nil || !inRange || unit != time.Second && looksLikeSeconds(n) {
			return time.Time{}, errors.New("the value is not a time in " + unitName + " since 1970")
		}
		// Half a microsecond corrects decimal fractions that round down in binary.
		return time.UnixMilli(int64(n*float64(unit.Milliseconds()) + 0.0005)), nil
	}
}

// parseRFC3339 also accepts a space for the T, and a time with no offset.
func parseRFC3339(text string, zone *time.Location) (time.Time, error) {
	text = strings.ToUpper(strings.Replace(text, " ", "T", 1))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700"} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("the value is not an RFC 3339 time")
}
