package javatime_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/javatime"
)

// A recording was made from Joda-Time 2.9.9, or from OpenJDK 17's
// SimpleDateFormat set to be strict. Its result is nil where Java refused.
type recording struct {
	Dialect, Pattern, Zone string
	Text                   *string
	Millis                 *int64
}

var dialects = map[string]javatime.Dialect{"joda": javatime.Joda, "simple": javatime.SimpleDateFormat}

func loadRecordings(tb testing.TB) (recordings struct{ Format, Parse []recording }) {
	tb.Helper()
	data, err := os.ReadFile("testdata/java17.json")
	require.NoError(tb, err)
	require.NoError(tb, json.Unmarshal(data, &recordings))
	require.NotEmpty(tb, recordings.Parse)
	return recordings
}

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	z, err := javatime.Zone(name)
	require.NoError(t, err)
	return z
}

func TestFormatsAsJavaDoes(t *testing.T) {
	for _, tc := range loadRecordings(t).Format {
		t.Run(tc.Pattern, func(t *testing.T) {
			formatter, err := javatime.NewFormatter(tc.Pattern)
			if tc.Text == nil {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, *tc.Text, formatter.Format(time.UnixMilli(*tc.Millis).In(zone(t, tc.Zone))))
		})
	}
}

func TestParsesAsJavaDoes(t *testing.T) {
	for _, tc := range loadRecordings(t).Parse {
		t.Run(tc.Dialect+" "+*tc.Text, func(t *testing.T) {
			parser, err := javatime.NewParser(tc.Pattern, dialects[tc.Dialect])
			require.NoError(t, err)
			got, err := parser(*tc.Text, zone(t, tc.Zone))
			if tc.Millis == nil {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, *tc.Millis, got.UnixMilli())
		})
	}
}

func TestSimpleDateFormatReadsMicrosecondsAsAFraction(t *testing.T) {
	parser, err := javatime.NewParser("ss.SSSSSS", javatime.SimpleDateFormat)
	require.NoError(t, err)
	got, err := parser("09.123456", time.UTC)
	require.NoError(t, err)
	assert.EqualValues(t, 9123, got.UnixMilli())
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	_, err := javatime.NewParser("YYYY-MM-dd", javatime.SimpleDateFormat)
	assert.ErrorContains(t, err, "yyyy")
	_, err = javatime.NewFormatter("zzzz")
	assert.ErrorContains(t, err, "long name")
}

func TestZonesGoByRegionOrOffset(t *testing.T) {
	for name, want := range map[string]int{"UTC": 0, "Asia/Shanghai": 8 * 60, "GMT+8": 8 * 60, "-03:30": -210, "Etc/GMT+5": -5 * 60} {
		_, seconds := time.Unix(1_700_000_000, 0).In(zone(t, name)).Zone()
		assert.Equal(t, want*60, seconds, name)
	}
	for _, name := range []string{"", "Mars/Olympus", "+25:00", "CEST", "./UTC"} {
		_, err := javatime.Zone(name)
		assert.Error(t, err, name)
	}
}

func TestTimeZonesIDsAreToldFromOtherSpellings(t *testing.T) {
	for name, want := range map[string]int{"PST": -8 * 60, "CTT": 8 * 60, "CST": -6 * 60, "EST": -5 * 60, "GMT+830": 510, "GMT-03:30": -210} {
		_, seconds := time.Unix(1_700_000_000, 0).In(zone(t, name)).Zone()
		assert.Equal(t, want*60, seconds, name)
		assert.True(t, javatime.IsTimeZoneID(name), name)
	}
	for _, name := range []string{"UTC+8", "UT-1", "+08:00", "-0330", "Local"} {
		zone(t, name)
		assert.False(t, javatime.IsTimeZoneID(name), name)
	}
}

func FuzzPatterns(f *testing.F) {
	for _, tc := range loadRecordings(f).Parse {
		f.Add(tc.Pattern, *tc.Text, tc.Dialect == "joda")
	}
	f.Fuzz(func(t *testing.T, pattern, text string, joda bool) {
		dialect := javatime.SimpleDateFormat
		if joda {
			dialect = javatime.Joda
		}
		when := time.Unix(1_700_000_000, 0)
		if parser, err := javatime.NewParser(pattern, dialect); err == nil {
			if when, err = parser(text, time.UTC); err == nil {
				require.InDelta(t, 0, when.Year(), 1_000_000)
			}
		}
		if formatter, err := javatime.NewFormatter(pattern); err == nil {
			require.Equal(t, "x"+formatter.Format(when), string(formatter.Append([]byte("x"), when)))
		}
	})
}
