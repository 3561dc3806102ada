package bucketpath

import (
	"fmt"
	"strconv"
	"time"

	"example.com/millrace/agent/internal/javatime"
)

const day = 24 * time.Hour

// A field is what one of the escapes for dates writes.
type field struct {
	append func(dst []byte, t time.Time) []byte
	// resolution is the unit of the local clock within which the text stays the same.
	resolution time.Duration
}

var fields = map[byte]field{
	'Y': formatted("yyyy", day),
	'y': formatted("yy", day),
	'B': formatted("MMMM", day),
	'b': formatted("MMM", day),
	'm': formatted("MM", day),
	'n': formatted("M", day),
	'j': formatted("DDD", day),
	'd': formatted("dd", day),
	'e': formatted("d", day),
	'A': formatted("EEEE", day),
	'a': formatted("EEE", day),
	'D': formatted("MM/dd/yy", day),
	'p': formatted("a", time.Hour),
	'H': formatted("HH", time.Hour),
	'k': formatted("H", time.Hour),
	'I': formatted("hh", time.Hour),
	'l': formatted("h", time.Hour),
	'M': formatted("mm", time.Minute),
	'S': formatted("ss", time.Second),
	'c': formatted("EEE MMM d HH:mm:ss yyyy", time.Second),
	'z': formatted("Z", time.Minute), // a rounded time may lie before a change of offset
	's': {func(dst []byte, t time.Time) []byte { return strconv.AppendInt(dst, t.Unix(), 10) }, time.Second},
}

func formatted(pattern string, resolution time.Duration) field {
	f, err := javatime.NewFormatter(pattern)
	if err != nil {
		panic(err) // the patterns are constants
	}
	return field{f.Append, resolution}
}

func checkRounding(unit time.Duration, value int) error {
	limit := 60
	switch unit {
	case 0:
		return nil
	case time.Second, time.Minute:
	case time.Hour:
		limit = 24
	default:
		return fmt.Errorf("the rounding unit must be second, minute or hour, not %v", unit)
	}
	if value < 1 || value > limit {
		return fmt.Errorf("the rounding value for this unit must be from 1 to %d, not %d", limit, value)
	}
	return nil
}

// roundDown lowers one field of the local clock to a multiple of value, and the
// smaller ones to 0.
func roundDown(t time.Time, unit time.Duration, value int) time.Time {
	hour, minute, second := t.Clock()
	var excess int
	switch unit {
	case time.Second:
		excess = second % value
	case time.Minute:
		excess = minute%value*60 + second
	case time.Hour:
		excess = hour%value*3600 + minute*60 + second
	default:
		return t
	}
	// If the zone's offset changed in between, the rounded local time has the older offset.
	rounded := t.Add(-time.Duration(excess) * time.Second)
	_, now := t.Zone()
	_, then := rounded.Zone()
	return rounded.Add(time.Duration(now-then) * time.Second)
}
