package config_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"example.com/millrace/config"
)

type props = config.Properties

// syntaxCases give what Java's Properties.load gives.
var syntaxCases = map[string]struct {
	text string
	want props
}{
	"separators":                     {"a=1\nb:2\nc 3\nd\t= 4\ne\f5", props{"a": "1", "b": "2", "c": "3", "d": "4", "e": "5"}},
	"only one separator counts":      {"a = = 1\nb :=2\nc==", props{"a": "= 1", "b": "=2", "c": "="}},
	"no value":                       {"a\nb=\nc  ", props{"a": "", "b": "", "c": ""}},
	"no key":                         {"=1", props{"": "1"}},
	"trailing space stays":           {"  a = 1 ", props{"a": "1 "}},
	"every line end":                 {"a=1\r\nb=2\rc=3\n\rd=4", props{"a": "1", "b": "2", "c": "3", "d": "4"}},
	"continuation":                   {"a=1\\\n   2\\\r\n\t3\\\r4", props{"a": "1234"}},
	"continued key":                  {"a\\\n  b=1", props{"ab": "1"}},
	"continued escape":               {"a=\\u00\\\n  41", props{"a": "A"}},
	"blank line ends a continuation": {"a=1\\\r\n\r\nb=2", props{"a": "1", "b": "2"}},
	"continuation at the end":        {"a=1\\", props{"a": "1"}},
	"even backslashes":               {"a=1\\\\\nb=2", props{"a": `1\`, "b": "2"}},
	"space after a backslash":        {"a=1\\ \nb=2", props{"a": "1 ", "b": "2"}},
	"comments":                       {"# a=1\n  ! b=2\nc=3 # d", props{"c": "3 # d"}},
	"a comment is not continued":     {"# a\\\nb=2", props{"b": "2"}},
	"a continuation is no comment":   {"a=1\\\n#2", props{"a": "1#2"}},
	"unless nothing precedes it":     {"\\\n#a=1\nb=2", props{"b": "2"}},
	"any bytes in a comment":         {"# \xff\xfe\x00 \\u12\na=1", props{"a": "1"}},
	"escapes":                        {`a\ b\=\:=\t\n\r\f\\\#`, props{"a b=:": "\t\n\r\f\\#"}},
	"dropped backslash":              {`a=\d+\é`, props{"a": "d+é"}},
	"surrogate pair":                 {`a=\u00e9\uD83D\ude00`, props{"a": "é😀"}},
	"other white space is text":      {"a\u00a0b\v=1\u2028c", props{"a\u00a0b\v": "1\u2028c"}},
	"the last wins":                  {"a=1\na=2", props{"a": "2"}},
}

func parse(t *testing.T, text string) *config.File {
	t.Helper()
	file, err := config.Parse(strings.NewReader(text))
	require.NoError(t, err)
	return file
}

func TestParseAgreesWithJava(t *testing.T) {
	for name, tc := range syntaxCases {
		t.Run(name, func(t *testing.T) { require.Equal(t, tc.want, parse(t, tc.text).Properties()) })
	}
}

func TestParseSkipsALoneBackslashAtTheEnd(t *testing.T) {
	require.Equal(t, props{"a": "1"}, parse(t, "a=1\n\\").Properties())
}

func TestParseHonoursByteOrderMarks(t *testing.T) {
	const text = "a=é😀\r\nb=2"
	want := props{"a": "é😀", "b": "2"}
	require.Equal(t, want, parse(t, "\ufeff"+text).Properties())
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		require.Equal(t, want, parse(t, wide).Properties())
	}
}

func TestParseGivesLinesAndWarnings(t *testing.T) {
	file := parse(t, "# note\r\na=1\\\r\n 1\r\n\r\nb=\\d\nc=x\\:y\na=2\nc=x:y ")
	require.Equal(t, []config.Entry{
		{Key: "a", Value: "11", Line: 2},
		{Key: "b", Value: "d", Line: 5, DroppedBackslash: true},
		{Key: "c", Value: "x:y", Line: 6},
		{Key: "a", Value: "2", Line: 7},
		{Key: "c", Value: "x:y ", Line: 8},
	}, file.Entries)
	require.Equal(t, []string{
		`line 5: b: a lone backslash was dropped; write \\ to keep one`,
		"line 7: a: line 7 replaces a different value from line 2",
	}, texts(file.Warnings))
}

func TestParseNamesTheLineOfAFault(t *testing.T) {
	for line, want := range map[string]string{
		"k=caf\xe9":       "not UTF-8",
		"caf\xe9=1":       "not UTF-8",
		"k\x00=\x001\x00": "not UTF-8",
		`k=C:\users`:      "four hexadecimal digits",
		`k=\u12`:          "four hexadecimal digits",
		`k=\u+123`:        "four hexadecimal digits",
		`k=\ud83d`:        "surrogate",
		`k=\ud83d\u0041`:  "surrogate",
		`k=\ude00\ud83d`:  "surrogate",
	} {
		_, err := config.Parse(strings.NewReader("\ufeffa=1\n\n" + line))
		var syntax *config.SyntaxError
		require.ErrorAs(t, err, &syntax, line)
		require.Equal(t, 3, syntax.Line)
		require.ErrorContains(t, err, want)
	}
}

func TestParseStopsAtTheSizeLimit(t *testing.T) {
	full := strings.Repeat("ab\\\n", config.MaxFileSize/4)
	require.Len(t, parse(t, full).Entries, 1)
	_, err := config.Parse(strings.NewReader(full + "c"))
	require.ErrorContains(t, err, "4 MiB limit")
}

func TestLoadNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "client.properties")
	_, err := config.Load(path)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.WriteFile(path, []byte("a=1\nb=\xff"), 0o600))
	_, err = config.Load(path)
	require.ErrorContains(t, err, path+": line 2")

	require.NoError(t, os.WriteFile(path, []byte("a=1"), 0o600))
	got, err := config.Load(path)
	require.NoError(t, err)
	require.Equal(t, props{"a": "1"}, got)
}

// FuzzParse checks that whatever parses is text, and survives being written
// out again with every character escaped.
func FuzzParse(f *testing.F) {
	for _, tc := range syntaxCases {
		f.Add(tc.text)
	}
	f.Add("\xff\xfea\x00=\x001\x00")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := config.Parse(strings.NewReader(text))
		if err != nil {
			var syntax *config.SyntaxError
			require.ErrorAs(t, err, &syntax)
			return
		}
		var again strings.Builder
		line := 0
		for _, e := range file.Entries {
			require.True(t, utf8.ValidString(e.Key) && utf8.ValidString(e.Value))
			require.Greater(t, e.Line, line)
			line = e.Line
			fmt.Fprintf(&again, "%s=%s\n", escape(e.Key), escape(e.Value))
		}
		if again.Len() <= config.MaxFileSize {
			require.Equal(t, file.Properties(), parse(t, again.String()).Properties())
		}
	})
}

func escape(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&b, `\u%04x`, unit)
	}
	return b.String()
}

func texts(warnings []config.Warning) (lines []string) {
	for _, w := range warnings {
		lines = append(lines, w.String())
	}
	return lines
}
