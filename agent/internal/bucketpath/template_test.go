package bucketpath

import (
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"example.com/millrace/agent/internal/javatime"
	"example.com/millrace/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func with(pairs ...string) *event.Event {
	var e event.Event
	for i := 0; i < len(pairs); i += 2 {
		e.Headers.Set(pairs[i], pairs[i+1])
	}
	return &e
}

func at(ms int64) *event.Event { return with("timestamp", strconv.FormatInt(ms, 10)) }

func compile(t require.TestingT, pattern string, opts Options) *Template {
	template, err := Compile(pattern, opts)
	require.NoError(t, err)
	return template
}

func expand(t require.TestingT, template *Template, e *event.Event) string {
	out, err := template.Append(nil, e)
	require.NoError(t, err)
	return string(out)
}

func zone(t require.TestingT, name string) *time.Location {
	z, err := javatime.Zone(name)
	require.NoError(t, err)
	return z
}

func TestEscapes(t *testing.T) {
	e := with("timestamp", "+1709622489123", "a.b-c_1", "$1\\%Y", "empty", "")
	for pattern, want := range map[string]string{
		"%Y %y %j %m %n %d %e":            "2024 24 065 03 3 05 5",
		"%b %B %a %A %D":                  "Mar March Tue Tuesday 03/05/24",
		"%H %k %I %l %M %S %p %z":         "07 7 07 7 08 09 AM +0000",
		"%c|%s|%t":                        "Tue Mar 5 07:08:09 2024|1709622489|+1709622489123",
		"<%{a.b-c_1}|%{empty}|%{absent}>": "<$1\\%Y||>",
		"%%Y %%%Y a%q%1%_b":               "%Y %2024 ab",
		"% %- %{} %{a b} %[] %é %":        "% %- %{} %{a b} %[] %é %",
		"":                                "",
	} {
		require.Equal(t, want, expand(t, compile(t, pattern, Options{Zone: time.UTC}), e), pattern)
	}
}

func TestATemplateDescribesItself(t *testing.T) {
	for pattern, want := range map[string]struct {
		prefix          string
		whole, usesTime bool
		unknownEscapes  []string
	}{
		"/a/100%%%q":     {"/a/100%", true, false, []string{"%q"}},
		"/a/x%{h}":       {"/a/x", false, false, nil},
		"/a/%[FQDN]/b":   {"/a/", false, false, nil},
		"%t":             {"", false, true, nil},
		"hdfs://n/%Y/%h": {"hdfs://n/", false, true, []string{"%h"}},
	} {
		template := compile(t, pattern, Options{})
		prefix, whole := template.Fixed()
		require.Equal(t, []any{want.prefix, want.whole, want.usesTime, want.unknownEscapes},
			[]any{prefix, whole, template.NeedsTimestamp(), template.UnknownEscapes()}, pattern)
	}
}

func TestHostEscapes(t *testing.T) {
	name, err := os.Hostname()
	require.NoError(t, err)
	require.Equal(t, name, expand(t, compile(t, "%[LocalHost]", Options{}), with()))
	_, err = Compile("%[host]", Options{})
	require.ErrorContains(t, err, "%[host]")

	found := hostNames["%[ip]"]
	defer func() { hostNames["%[ip]"] = found }()
	hostNames["%[ip]"] = netip.IPv6Loopback().String
	require.Equal(t, "/%3A%3A1", expand(t, compile(t, "/%[IP]", Options{Path: true}), with()))
}

func TestAnEventWithNoUsableTimestampIsAnError(t *testing.T) {
	for _, e := range []*event.Event{with(), with("timestamp", "yesterday"), with("timestamp", ""), with("timestamp", "1.5"), with("timestamp", "../1")} {
		out, err := compile(t, "/%t", Options{}).Append([]byte("kept"), e)
		require.ErrorIs(t, err, ErrTimestamp)
		require.Equal(t, "kept", string(out))
	}
}

func TestTheClockCanReplaceTheHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		template := compile(t, "%Y %M %t", Options{Zone: time.UTC, UseClock: true, RoundUnit: time.Minute, RoundValue: 10})
		require.False(t, template.NeedsTimestamp())
		require.Equal(t, "2000 00 946684800000", expand(t, template, with("timestamp", "yesterday")))
		time.Sleep(19 * time.Minute)
		require.Equal(t, "2000 10 946685940000", expand(t, template, with()))
	})
}

func TestRoundingFollowsTheLocalClock(t *testing.T) {
	for _, tc := range []struct {
		zone, time string
		unit       time.Duration
		value      int
		want       string
	}{
		{"UTC", "2024-03-05T07:59:59Z", time.Minute, 7, "05 07:56:00 +0000"},
		{"UTC", "2024-03-05T07:08:29Z", time.Second, 10, "05 07:08:20 +0000"},
		{"UTC", "1969-12-31T23:59:59.5Z", time.Hour, 5, "31 20:00:00 +0000"},
		{"GMT+8", "2024-03-05T17:00:00Z", time.Hour, 24, "06 00:00:00 +0800"},
		{"Asia/Kathmandu", "2024-03-05T07:08:09Z", time.Hour, 1, "05 12:00:00 +0545"},
		{"America/New_York", "2024-03-10T05:30:00-04:00", time.Hour, 6, "10 00:00:00 -0500"},
		{"America/New_York", "2024-03-10T03:30:00-04:00", time.Hour, 2, "10 03:00:00 -0400"}, // there was no 02:00
		{"America/New_York", "2024-11-03T01:35:00-04:00", time.Minute, 10, "03 01:30:00 -0400"},
		{"America/New_York", "2024-11-03T01:35:00-05:00", time.Minute, 10, "03 01:30:00 -0500"},
		{"America/New_York", "2024-11-03T23:00:00-05:00", time.Hour, 24, "03 00:00:00 -0400"},
	} {
		when, err := time.Parse(time.RFC3339, tc.time)
		require.NoError(t, err)
		template := compile(t, "%d %H:%M:%S %z", Options{Zone: zone(t, tc.zone), RoundUnit: tc.unit, RoundValue: tc.value})
		require.Equal(t, tc.want, expand(t, template, at(when.UnixMilli())), tc)
	}
	for _, wrong := range []Options{{RoundUnit: time.Minute}, {RoundUnit: time.Second, RoundValue: 61}, {RoundUnit: time.Hour, RoundValue: 25}, {RoundUnit: day, RoundValue: 1}} {
		_, err := Compile("%H", wrong)
		require.ErrorContains(t, err, "round")
	}
}

func TestTheCacheNeverChangesAResult(t *testing.T) {
	zones := []string{"America/New_York", "Australia/Lord_Howe", "America/Sao_Paulo", "America/St_Johns", "Pacific/Apia", "Antarctica/Troll"}
	rapid.Check(t, func(t *rapid.T) {
		opts := Options{
			Zone:       zone(t, rapid.SampledFrom(zones).Draw(t, "zone")),
			RoundUnit:  rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, time.Hour}).Draw(t, "unit"),
			RoundValue: rapid.IntRange(1, 24).Draw(t, "value"),
		}
		pattern := rapid.StringMatching(`(%[YyBbmnjdeAaDpHkIlMSczst]){1,2}`).Draw(t, "pattern")
		change, _ := time.Unix(rapid.Int64Range(1.1e9, 2.5e9).Draw(t, "about"), 0).In(opts.Zone).ZoneBounds()
		used := compile(t, pattern, opts)
		for _, minutes := range rapid.SliceOfN(rapid.Int64Range(-1500, 1500), 30, 30).Draw(t, "minutes") {
			for _, ms := range []int64{0, -1, 1000} {
				e := at(change.UnixMilli() + minutes*60_000 + ms)
				require.Equal(t, expand(t, compile(t, pattern, opts), e), expand(t, used, e))
			}
		}
	})
}

const usualPattern = "hdfs://nn/logs/%{host}/%Y/%m/%d/%H%M/events"

func TestAppendDoesNotAllocate(t *testing.T) {
	template := compile(t, usualPattern+strings.Repeat("%c", 2), Options{Zone: zone(t, "Europe/Paris"), Path: true})
	var events []*event.Event
	for i := range 20 { // more times than the cache holds
		events = append(events, with("host", "web:1", "timestamp", strconv.Itoa(1709622489+i*3600)+"000"))
	}
	var out []byte
	run := func() {
		for _, e := range events {
			out, _ = template.Append(out[:0], e)
		}
	}
	run()
	require.Zero(t, testing.AllocsPerRun(5, run))
}

func BenchmarkAppend(b *testing.B) {
	template := compile(b, usualPattern, Options{Path: true, RoundUnit: time.Minute, RoundValue: 10})
	e := with("host", "web-17.example.com", "timestamp", "1709622489123")
	var out []byte
	for b.Loop() {
		out, _ = template.Append(out[:0], e)
	}
}
