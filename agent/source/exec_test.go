package source

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// execBatches returns what an exec source makes of a command's output.
func execBatches(tb testing.TB, own props, output io.Reader) (batches [][]event.Event) {
	tb.Helper()
	own["command"] = "cat"
	r, err := build(tb, "exec", own)
	require.NoError(tb, err)
	require.NoError(tb, r.source.(*execSource).readLines(output, func(events []event.Event) {
		batches = append(batches, slices.Clone(events))
	}))
	return batches
}

func TestExecReadsLinesHoweverTheyAreWritten(t *testing.T) {
	for name, tc := range map[string]struct {
		charset, output string
		want            []string
	}{
		"nothing":          {"", "", nil},
		"endings":          {"", "a\r\n\nb\rc\nd", []string{"a", "", "b\rc", "d"}},
		"not UTF-8":        {"", "\xff\x00\xe9\n", []string{"\xff\x00\xe9"}},
		"marked UTF-8":     {"", "\uFEFFé\n", []string{"é"}},
		"marked UTF-16":    {"", "\xff\xfe\xe9\x00\r\x00\n\x00", []string{"é"}},
		"Latin-1 is kept":  {"ISO-8859-1", "\xe9\n", []string{"\xe9"}},
		"GBK is kept":      {"GBK", "\xd6\xd0\r\n\xce\xc4", []string{"\xd6\xd0", "\xce\xc4"}},
		"an LF byte in Ċ":  {"UTF-16LE", "\n\x01\n\x00b\x00", []string{"\n\x01", "b\x00"}},
		"outside US-ASCII": {"US-ASCII", "a\xe9\nb\n", []string{"a\x1a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, output := range []io.Reader{strings.NewReader(tc.output), iotest.OneByteReader(strings.NewReader(tc.output))} {
				assert.Equal(t, tc.want, bodiesOf(slices.Concat(execBatches(t, props{"charset": tc.charset}, output)...)))
			}
		})
	}
}

func TestExecBatchesTheLinesThatArriveTogether(t *testing.T) {
	output := io.MultiReader(strings.NewReader("1\n2\n3\n4\n5"), strings.NewReader("5\n6\n"))
	var got [][]string
	for _, batch := range execBatches(t, props{"batchSize": "3"}, output) {
		_ = append(batch[0].Body, 0) // must not reach a neighbour
		got = append(got, bodiesOf(batch))
	}
	assert.Equal(t, [][]string{{"1", "2", "3"}, {"4"}, {"55", "6"}}, got)
}

func TestExecSplitsAHugeLineBetweenCharactersAndSaysSo(t *testing.T) {
	longest, huge := strings.Repeat("x", lines.MaxSize), strings.Repeat("€", lines.MaxSize/3+1)
	r, err := build(t, "exec", props{"command": "cat"})
	require.NoError(t, err)
	var events []event.Event
	output := strings.NewReader("a\n" + longest + "\n" + huge + "\nz\n")
	require.NoError(t, r.source.(*execSource).readLines(output, func(batch []event.Event) { events = append(events, batch...) }))
	assert.EqualValues(t, 1, r.figure("LineSplitCount"))
	var pieces []string
	for _, e := range events {
		piece, _ := e.Headers.Get(lines.SplitHeader)
		pieces = append(pieces, piece)
		assert.True(t, utf8.Valid(e.Body))
	}
	require.Equal(t, []string{"", "", "1", "2", ""}, pieces)
	assert.True(t, slices.Equal([]string{"a", longest, huge[:len(huge)-3], "€", "z"}, bodiesOf(events)))
}

func TestExecWarnsOfSettingsThatWillNotDoWhatWasMeant(t *testing.T) {
	for _, tc := range []struct{ shell, command, batchTimeout, warned string }{
		{"/bin/sh", "tail -F a.log", "", "shell"},
		{"/usr/bin/env bash -eo pipefail", "tail -F a.log", "", "shell"},
		{"", "tail -F a.log | grep x", "", "command"},
		{"", "grep 'a b' a.log", "", "command"},
		{"", "tail -F a.log", "3000", "batchTimeout"},
		{"", "grep -E a|b a.log", "", ""},
		{"/bin/sh -c", "tail -F a.log | grep x", "", ""},
		{"/bin/bash -lc", "date", "", ""},
		{"ssh", "host", "", ""},
		{"powershell -Command", "Get-Date", "", ""},
	} {
		r, err := build(t, "exec", props{"shell": tc.shell, "command": tc.command, "batchTimeout": tc.batchTimeout})
		require.NoError(t, err)
		assert.Equal(t, tc.warned, strings.Join(r.warned(), " "), "%+v", tc)
	}
}

func TestExecDoesNotOpenWithoutItsProgram(t *testing.T) {
	r, err := build(t, "exec", props{"command": "no-such-program --password hunter2"})
	require.NoError(t, err)
	err = r.source.Open(t.Context())
	require.ErrorContains(t, err, "no-such-program")
	assert.NotContains(t, err.Error(), "hunter2")
}

func FuzzExecLines(f *testing.F) {
	f.Add([]byte("a\r\n\n\xffb\rc"), uint(1))
	f.Add(bytes.Repeat([]byte("line\n"), 50), uint(77))
	f.Fuzz(func(t *testing.T, rest []byte, cut uint) {
		text := append([]byte("no mark"), rest...)
		cut %= uint(len(text))
		var want []string
		for line := range lines.All(text) {
			want = append(want, string(line))
		}
		output := io.MultiReader(bytes.NewReader(text[:cut]), bytes.NewReader(text[cut:]))
		require.Equal(t, want, bodiesOf(slices.Concat(execBatches(t, props{}, output)...)))
	})
}
