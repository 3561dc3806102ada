package interceptor

import (
	"cmp"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javatime"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// A dateParser parses a time, in zone unless text names a zone. Its errors are
// logged, so they must not quote text.
type dateParser func(text string, zone *time.Location) (time.Time, error)

// A dateHeader is a header that gets a date from the body, in milliseconds.
type dateHeader struct {
	header string
	parse  dateParser
	zone   *time.Location

	log      *slog.Logger
	failures *atomic.Int64
}

func (d *dateHeader) zoneKey() config.Key {
	return config.Func(&d.zone, "timeZone", "Time zone of dates that name none. The default is the host's zone.",
		"a zone such as UTC, Asia/Shanghai or +08:00", javatime.Zone).Word()
}

func (d *dateHeader) prepare(setup *component.Setup) {
	d.zone, d.log, d.failures = cmp.Or(d.zone, time.Local), setup.Log, setup.Counters.Counter("TimestampParseFailCount")
}

func (d *dateHeader) set(e *event.Event, text string) {
	t, err := d.parse(text, d.zone)
	if err != nil {
		d.fail(err)
		return
	}
	e.Headers.Set(d.header, strconv.FormatInt(t.UnixMilli(), 10))
}

func (d *dateHeader) fail(err error) {
	d.failures.Add(1)
	d.log.Warn("cannot parse the date in an event; leaving the header unchanged", "header", d.header, "error", err)
}

func patternParser(pattern string, dialect javatime.Dialect) (dateParser, error) {
	parser, err := javatime.NewParser(pattern, dialect)
	if err != nil {
		return nil, err
	}
	return parser.Parse, nil
}

// Epoch times end before the year 5000, so that a time in a smaller unit is refused.
const maxEpochSeconds = 95_000_000_000

// looksLikeSeconds is true from 2001 to 2286. As milliseconds, such a number would
// put its event in the first months of 1970.
func looksLikeSeconds(n float64) bool { return 1e9 <= n && n < 1e10 }

// epochParser reads a number of units since 1970, with any fraction or exponent.
func epochParser(unit time.Duration) dateParser {
	perSecond := float64(time.Second / unit)
	return func(text string, _ *time.Location) (time.Time, error) {
		n, err := strconv.ParseFloat(text, 64)
		inRange := n >= 0 && n/perSecond <= maxEpochSeconds
		if err != nil || !inRange || unit != time.Second && looksLikeSeconds(n) {
			return time.Time{}, errors.New("the value is not a time since 1970 in the unit that timestampFormat names")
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

func parserFor(format string) (dateParser, error) {
	switch strings.ToLower(config.TrimComment(format)) {
	case "millis":
		return epochParser(time.Millisecond), nil
	case "seconds":
		return epochParser(time.Second), nil
	case "rfc3339":
		return parseRFC3339, nil
	}
	return patternParser(format, javatime.SimpleDateFormat)
}
