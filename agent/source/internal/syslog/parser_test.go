package syslog

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"

	"example.com/millrace/event"
)

var (
	now       = time.Date(2024, time.January, 10, 12, 0, 0, 0, time.UTC)
	classic   = Parser{Zone: time.FixedZone("", 2*60*60)}
	multiport = Parser{Zone: time.UTC, Multiport: true}
)

func parse(p Parser, text string) event.Event {
	events, _ := p.Append(nil, []Message{{Text: []byte(text)}}, now)
	return events[0]
}

// describe writes the headers of e, and its body unless that is all of text.
func describe(e event.Event, text string) string {
	var parts []string
	for _, h := range e.Headers {
		parts = append(parts, h.Key+"="+h.Value)
	}
	if string(e.Body) != text {
		parts = append(parts, "|", string(e.Body))
	}
	return strings.Join(parts, " ")
}

const (
	levels  = "Facility=1 Severity=5"
	invalid = "flume.syslog.status=Invalid"
	noLevel = "Facility=0 Severity=0 " + invalid
)

var formats = []struct{ text, classic, multiport string }{
	{
		"<13>1 2003-10-11T22:14:15Z h.example app 1 - [a b=\"c\"] text",
		levels + " priority=13 version=1 timestamp=1065910455000 host=h.example | app 1 - [a b=\"c\"] text",
		levels + " Priority=13 Version=1 timestamp=1065910455000 host=h.example | app 1 - [a b=\"c\"] text",
	},
	{
		"<13>Jan  9 01:02:03 h su[7]: a\nb",
		levels + " priority=13 timestamp=1704754923000 host=h | su[7]: a\nb",
		levels + " Priority=13 timestamp=1704762123000 host=h | su[7]: a\nb",
	},
	{
		"<013>1 - - a",
		levels + " priority=013 version=1 | a",
		levels + " Priority=013 Version=1 timestamp=1704888000000 host=- | a",
	},
	{"<13>- h ", levels + " priority=13 host=h", levels + " Priority=13 timestamp=1704888000000 host=h"},
	{"<13>- ::1 a", levels + " priority=13 host=::1 | a", levels + " Priority=13 timestamp=1704888000000 host=::1 | a"},
	{"<13>- h \xff", levels + " priority=13 host=h | \xff", invalid},
	{"<13>2003-10-11T22:14:15 h a", levels + " priority=13 timestamp=1065903255000 host=h | a", invalid},
	{"<13>2003-02-30T00:00:00Z h a", levels + " " + invalid, invalid},
	{"<13>1 2026-13-45T99:99:99Z h a", levels + " " + invalid, invalid},
	{"<13>1 2003-10-11T22:14:15+99:99 h a", levels + " " + invalid, invalid},
	{"<13>Oct 32 22:14:15 h a", levels + " " + invalid, invalid},
	{"<13>Oct  0 22:14:15 h a", levels + " " + invalid, invalid},
	{"<13>Oct 11 24:14:15 h a", levels + " " + invalid, invalid},
	{"<13>Feb 29 00:00:00 h a", levels + " " + invalid, levels + " Priority=13 timestamp=1709164800000 host=h | a"},
	{
		"<13>1 2003-10-11T22:14:15.123456789Z a/b a",
		levels + " priority=13 version=1 timestamp=1065910455123 host=a/b | a",
		levels + " Priority=13 Version=1 timestamp=1065910455123 host=a/b | a",
	},
	{
		"<13>Jan  9 01:02:03 2001:db8::1 su: a",
		levels + " priority=13 timestamp=1704754923000 host=2001:db8::1 | su: a",
		levels + " Priority=13 timestamp=1704762123000 host=2001:db8::1 | su: a",
	},
	{"<13>Jan  9 01:02:03 su: a", levels, levels + " Priority=13 timestamp=1704762123000 host=su: | a"},
	{"<13>Foo 11 22:14:15 h a", levels + " priority=13 host=h | a", invalid},
	{"<13>Hello, this has no time at all", levels, invalid},
	{"<13>- h", levels, invalid},
	{"<13>", levels, invalid},
	{"<1000>- h a", noLevel, "Facility=125 Severity=0 Priority=1000 timestamp=1704888000000 host=h | a"},
	{"<abc>- h a", noLevel, invalid},
	{"<>- h a", noLevel, invalid},
	{"<99999999999>- h a", noLevel, invalid},
	{"no priority", noLevel, invalid},
}

func TestEachParserGivesItsOwnHeadersAndBody(t *testing.T) {
	for _, tc := range formats {
		assert.Equal(t, tc.classic, describe(parse(classic, tc.text), tc.text), "classic: %q", tc.text)
		assert.Equal(t, tc.multiport, describe(parse(multiport, tc.text), tc.text), "multiport: %q", tc.text)
	}
}

func TestNothingLeaksFromOneMessageToTheNext(t *testing.T) {
	for _, p := range []Parser{classic, multiport} {
		for _, first := range formats {
			for _, second := range formats {
				events, _ := p.Append(nil, []Message{{Text: []byte(first.text)}, {Text: []byte(second.text)}}, now)
				events[0].Headers.Set("added", "later")
				events[0].Body = append(events[0].Body, "later"...)
				require.Equal(t, parse(p, second.text), events[1])
			}
		}
	}
}

func TestTimesKeepTheirZoneAndFractionAndGetAYear(t *testing.T) {
	for written, want := range map[string][2]string{
		"2003-10-11T22:14:15.5-07:00":      {"2003-10-12T05:14:15.5Z", "2003-10-12T05:14:15.5Z"},
		"2003-10-11T22:14:15.123999+05:30": {"2003-10-11T16:44:15.123Z", "2003-10-11T16:44:15.123Z"},
		"Dec 31 23:00:00":                  {"2023-12-31T21:00:00Z", "2023-12-31T23:00:00Z"},
		"Feb 9 12:00:00":                   {"2024-02-09T10:00:00Z", "2024-02-09T12:00:00Z"},
		"Apr 01 12:00:00":                  {"2023-04-01T10:00:00Z", "2024-04-01T12:00:00Z"},
		"Sep  1 12:00:00":                  {"2023-09-01T10:00:00Z", "2023-09-01T12:00:00Z"},
	} {
		for i, p := range []Parser{classic, multiport} {
			instant, err := time.Parse(time.RFC3339, want[i])
			require.NoError(t, err)
			assert.Equal(t, strconv.FormatInt(instant.UnixMilli(), 10), parse(p, "<1>"+written+" h a").Headers.Map()["timestamp"], written)
		}
	}
}

func TestKeptFieldsGoBeforeTheBody(t *testing.T) {
	const text = "<13>1 Oct  1 22:14:15 h a"
	for list, want := range map[string]string{
		"none": "a", "FALSE": "a", "all": text, "True": text,
		"hostname, Priority": "<13>h a", "timestamp version": "1 Oct  1 22:14:15 a",
	} {
		for _, p := range []Parser{classic, multiport} {
			var err error
			p.Keep, err = ParseKeep(list)
			require.NoError(t, err)
			assert.Equal(t, want, string(parse(p, text).Body), list)
		}
	}
	_, err := ParseKeep("timestamp host")
	assert.ErrorContains(t, err, `"host"`)
}

func TestABodyStaysInItsCharsetAndTheHostIsDecoded(t *testing.T) {
	p := multiport
	p.Charset = charmap.ISO8859_1
	e := parse(p, "<13>- h\xe9 caf\xe9")
	assert.Equal(t, "hé", e.Headers.Map()["host"])
	assert.Equal(t, "caf\xe9", string(e.Body))

	p.Charset = simplifiedchinese.GBK
	const broken = "<13>- h \xd6"
	assert.Equal(t, invalid, describe(parse(p, broken), broken))
}

func TestTheOriginWinsOverAParsedHeader(t *testing.T) {
	origin := event.Headers{{Key: "host", Value: "10.0.0.5"}, {Key: "port", Value: "514"}}
	events, _ := classic.Append(nil, []Message{{Text: []byte("<13>- h a"), Origin: origin}}, now)
	assert.Equal(t, levels+" priority=13 host=10.0.0.5 port=514 | a", describe(events[0], ""))
}

func varied(n int) (messages []Message) {
	for i := range n {
		text := "<165>1 2003-10-11T22:14:15." + strconv.Itoa(i) + "Z host" + strconv.Itoa(i) + " app - - - " + strings.Repeat("x", 100)
		messages = append(messages, Message{Text: []byte(text)})
	}
	return messages
}

func TestABatchCostsAFewAllocations(t *testing.T) {
	messages, events := varied(1000), make([]event.Event, 0, 1000)
	for _, p := range []Parser{classic, multiport} {
		assert.Less(t, testing.AllocsPerRun(5, func() { p.Append(events, messages, now) }), 10.0)
	}
}

func BenchmarkParser(b *testing.B) {
	messages, events := varied(1000), make([]event.Event, 0, 1000)
	for b.Loop() {
		classic.Append(events, messages, now)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(messages)), "ns/message")
}

func FuzzParser(f *testing.F) {
	for _, tc := range formats {
		f.Add(tc.text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, keep uint8) {
		for _, p := range []Parser{classic, multiport} {
			plain := parse(p, text)
			require.True(t, strings.HasSuffix(text, string(plain.Body)))
			if slices.Contains(plain.Headers, event.Header{Key: statusHeader, Value: "Invalid"}) {
				require.Equal(t, text, string(plain.Body))
			}
			p.Keep = Keep(keep)
			kept := parse(p, text)
			require.Equal(t, plain.Headers, kept.Headers)
			// A version with no space after it gains one.
			require.LessOrEqual(t, len(kept.Body), len(text)+1)
		}
	})
}
