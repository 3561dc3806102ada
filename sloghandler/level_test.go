package sloghandler_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/producer"
	"example.com/millrace/sloghandler"
)

var levelsOfLines = map[string]string{
	`{"level":"info","msg":"m"}`:                              "INFO",
	`{"L":"DPANIC","M":"m"}`:                                  "DPANIC",
	`{"time":"2026-01-01T00:00:00Z","level":"ERROR+4"}`:       "ERROR",
	`{"msg":"a \"level\":\"fatal\" \\","severity":"warning"}`: "WARN",
	`{"user":{"level":"error"},"level":"debug"}`:              "DEBUG",
	`{"level":"gold","msg":"level"}`:                          "",
	`{"level":"info`:                                          "",
	"1.7e+09\twarn\tm":                                        "WARN",
	"2026-01-01T00:00:00.000Z\t\x1b[31mERROR\x1b[0m\tm":       "ERROR",
	"info\tm": "INFO",
	"\x1b[90m3:04PM\x1b[0m \x1b[34mTRC\x1b[0m m": "TRACE",
	"<nil> FTL":                                     "FATAL",
	"Mon, 02 Jan 2006 15:04:05 UTC PNC m":           "PANIC",
	"Jan  2 15:04:05 -0700 WRN m":                   "WARN",
	"2026/01/01 00:00:00 ERROR m":                   "ERROR",
	"time=2026-01-01T00:00:00Z level=DEBUG-4 msg=m": "DEBUG",
	"2026/01/01 00:00:00 error reading a file":      "",
	"2026/01/01 00:00:00 Error reading a file":      "",
	"2026/01/01 00:00:00 saw FATAL in a request":    "",
	"2026/01/01 00:00:00 GET ERROR":                 "",
	"ERR-1042 is a code":                            "",
	"":                                              "",
}

func TestALinesLevelBecomesAHeader(t *testing.T) {
	p := newPipeline(t, producer.Config{})
	w := sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Fallback: io.Discard})
	for line := range levelsOfLines {
		write(t, w, line+"\n")
	}
	got := map[string]string{}
	for _, e := range p.events(t) {
		got[string(e.Body)], _ = e.Headers.Get(sloghandler.LevelHeader)
	}
	require.Equal(t, levelsOfLines, got)
}

func TestAGivenLevelHeaderReplacesThatOfTheLine(t *testing.T) {
	p := newPipeline(t, producer.Config{})
	write(t, sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Headers: map[string]string{"level": "audit"}}), "INFO m\n")
	headers := p.events(t)[0].Headers
	require.Len(t, headers, 2)
	require.Equal(t, "audit", headers.Map()["level"])
}

func TestARecordKeepsTheLinesThatFollowItInOneWrite(t *testing.T) {
	const stack = "\nmain.main\n\t/src/main.go:10"
	for name, want := range map[string][]string{
		"a stack trace":            {"1.7e+09\terror\tfailed" + stack},
		"buffered records":         {"1.7e+09\twarn\ta" + stack, "1.7e+09\tinfo\tb", "1.7e+09\terror\tc" + stack},
		"a level in the message":   {"3:04PM INF the server said:\nFATAL no such user"},
		"lines without a level":    {"first", "second"},
		"JSON and then plain text": {`{"level":"info"}`, "plain"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t, producer.Config{})
			w := sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Fallback: io.Discard})
			write(t, w, strings.Join(want, "\n")+"\nunfin")
			write(t, w, "ished\n")
			require.Equal(t, append(want, "unfinished"), p.bodies(t))
		})
	}
}

func FuzzWriterKeepsEveryByteOfLinesWithLevels(f *testing.F) {
	for line := range levelsOfLines {
		f.Add(line + "\nmore\n" + line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text[:min(len(text), maxEventSize/2)], "\r", "")
		p := newPipeline(t, producer.Config{})
		write(t, sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Fallback: io.Discard}), text+"\n")
		require.Equal(t, text, strings.Join(p.bodies(t), "\n"))
	})
}
