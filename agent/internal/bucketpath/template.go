// Package bucketpath expands Flume's % escapes, which sort events into directories
// and topics by their time and headers.
//
// It departs from Flume in these ways:
//   - %% and an unknown escape need no timestamp.
//   - Names of days and months are English, and the calendar is always Gregorian.
//   - Times before 1970 can be rounded.
//   - In the hour that repeats when daylight saving time ends, rounding keeps a time's
//     offset. Flume gives both occurrences the later offset, which shows in %s and %z.
//   - With [Options.Path], headers are confined.
package bucketpath

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/millrace/event"
)

// Options say how a pattern is expanded.
type Options struct {
	// Zone is the zone of dates and of rounding. Nil means the local one.
	Zone *time.Location
	// RoundUnit is 0 for no rounding, or [time.Second], [time.Minute] or
	// [time.Hour]. That field of the time is lowered to a multiple of RoundValue,
	// and the smaller fields to 0.
	RoundUnit  time.Duration
	RoundValue int
	// UseClock takes the time from the clock instead of the timestamp header.
	UseClock bool
	// Path says that the result is a path or URL, which no header may move out of
	// the directory that the pattern names before its first header.
	//
	// A slash in a value makes a subdirectory, as in Flume. From the first header on,
	// the names "" and "." are left out, and the dots of "..", ".snapshot" and
	// ".reserved" become %2E. The underscore of [RecordsDir], colons, backslashes, control
	// characters and bytes that are not UTF-8 become %XX, as in Hive's partitions.
	Path bool
}

// ErrTimestamp is wrapped by the error for an event whose time is needed and
// unknown.
var ErrTimestamp = errors.New("no usable timestamp header")

// ErrNoTimestamp is the [ErrTimestamp] for an event without the header.
var ErrNoTimestamp = fmt.Errorf("%w: the header is missing", ErrTimestamp)

// A Template is a compiled pattern. One goroutine may use it at a time.
type Template struct {
	opts           Options
	prefix         string
	whole          bool
	unknownEscapes []string

	// The result is runs[0], slots[0], runs[1] and so on. A slot is a header or %t. A run
	// depends only on the date and time, so its text is kept in the cache.
	runs     [][]piece
	slots    []piece
	usesTime bool
	cache    runCache

	confined bool // a path with a header in it
	scratch  []byte
}

// Compile reads pattern. It looks up nothing: this host's names are found when
// they are first needed.
func Compile(pattern string, opts Options) (*Template, error) {
	if err := checkRounding(opts.RoundUnit, opts.RoundValue); err != nil {
		return nil, err
	}
	if opts.Zone == nil {
		opts.Zone = time.Local
	}
	pieces, unknownEscapes, err := parse(pattern)
	if err != nil {
		return nil, err
	}
	if opts.Path {
		if err := checkConfinable(pieces); err != nil {
			return nil, err
		}
	}
	t := &Template{opts: opts, unknownEscapes: unknownEscapes, prefix: pieces[0].text, whole: len(pieces) == 1, runs: [][]piece{nil}}
	resolution := day
	for _, p := range pieces {
		t.usesTime = t.usesTime || p.kind == date || p.kind == millis
		t.confined = t.confined || p.kind == header && opts.Path
		if p.kind == header || p.kind == millis {
			t.slots, t.runs = append(t.slots, p), append(t.runs, nil)
			continue
		}
		if p.kind == date {
			resolution = min(resolution, p.field.resolution)
		}
		t.runs[len(t.runs)-1] = append(t.runs[len(t.runs)-1], p)
	}
	t.cache.resolution = int64(max(resolution, opts.RoundUnit) / time.Second)
	return t, nil
}

// NeedsTimestamp reports whether each event must have a timestamp header.
func (t *Template) NeedsTimestamp() bool { return t.usesTime && !t.opts.UseClock }

// DependsOnEvent reports whether two events can have different results at the same moment.
func (t *Template) DependsOnEvent() bool {
	return t.NeedsTimestamp() || slices.ContainsFunc(t.slots, func(p piece) bool { return p.kind == header })
}

// Fixed returns the text that begins every result, and whether that is all.
func (t *Template) Fixed() (prefix string, whole bool) { return t.prefix, t.whole }

// UnknownEscapes returns the pattern's unknown escapes, such as %q. As in
// Flume they expand to nothing, which deserves a warning.
func (t *Template) UnknownEscapes() []string { return t.unknownEscapes }

// Append appends the expansion for e to dst. After an error, which means that e
// cannot be expanded, it returns dst as it was.
func (t *Template) Append(dst []byte, e *event.Event) ([]byte, error) {
	ms, msText, err := t.timeOf(e)
	if err != nil {
		return dst, err
	}
	runs := t.runsAt(time.UnixMilli(ms).Unix())
	out := append(dst, runs[0]...) //nolint:gocritic // dst is returned after an error
	firstHeader := -1
	for i := range t.slots {
		switch slot := &t.slots[i]; {
		case slot.kind == header:
			if firstHeader < 0 {
				firstHeader = len(out) - len(dst)
			}
			value, _ := e.Headers.Get(slot.text)
			if t.confined && len(value) > maxValue {
				return dst, errValueTooLong
			}
			out = t.appendValue(out, value)
		case t.opts.UseClock:
			out = strconv.AppendInt(out, ms, 10)
		default:
			out = append(out, msText...)
		}
		out = append(out, runs[i+1]...)
	}
	if t.confined {
		out = t.confine(out, len(dst), firstHeader)
	}
	return out, nil
}

func (t *Template) appendValue(dst []byte, value string) []byte {
	if t.opts.Path {
		return appendEscaped(dst, value)
	}
	return append(dst, value...)
}

// timeOf returns milliseconds since 1970 and, if they are a header's, its text.
func (t *Template) timeOf(e *event.Event) (ms int64, text string, err error) {
	if !t.usesTime {
		return 0, "", nil
	}
	if t.opts.UseClock {
		return time.Now().UnixMilli(), "", nil
	}
	text, ok := e.Headers.Get("timestamp")
	if !ok {
		return 0, "", ErrNoTimestamp
	}
	if ms, err = strconv.ParseInt(text, 10, 64); err != nil {
		return 0, "", fmt.Errorf("%w: %.40q is not a number of milliseconds", ErrTimestamp, text)
	}
	return ms, text, nil
}
