package lines

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func readAll(src io.Reader, limit int) ([]Line, error) {
	var all []Line
	for r := NewReader(src, limit); ; {
		line, err := r.Next()
		if err != nil {
			return all, err
		}
		line.Text = bytes.Clone(line.Text)
		all = append(all, line)
	}
}

func TestLinesAndPieces(t *testing.T) {
	for input, want := range map[string][]string{ // a piece that goes on ends in +
		"":                   nil,
		"\n\r\n":             {"", ""},
		"a\r\nb\nc":          {"a", "b", "c"},
		"a\rb\r\r\nc\r":      {"a\rb\r", "c\r"},
		"\xff\x00\n":         {"\xff\x00"},
		"1234\r\n1234":       {"1234", "1234"},
		"12345\n":            {"1234+", "5"},
		"12345678\r\n":       {"1234+", "5678"},
		"123€€\n":            {"123+", "€+", "€"},
		"123😀":               {"123+", "😀"},
		"123\xe2\x82 broken": {"123\xe2+", "\x82 br+", "oken"},
	} {
		all, err := readAll(strings.NewReader(input), 4)
		require.ErrorIs(t, err, io.EOF)
		var got []string
		for _, line := range all {
			if line.Split {
				line.Text = append(line.Text, '+')
			}
			got = append(got, string(line.Text))
		}
		require.Equal(t, want, got, "%q", input)
	}
}

func TestFailureKeepsWholeLinesAndDropsTheUnfinishedOne(t *testing.T) {
	broken := errors.New("broken")
	all, err := readAll(iotest.DataErrReader(io.MultiReader(strings.NewReader("a\nb\nhal"), iotest.ErrReader(broken))), 9)
	require.ErrorIs(t, err, broken)
	require.Equal(t, []Line{{Text: []byte("a"), Number: 1, End: 2}, {Text: []byte("b"), Number: 2, End: 4}}, all)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAWholeLineIsReturnedWithoutReadingOn(t *testing.T) {
	reads := 0
	line, err := NewReader(readerFunc(func(p []byte) (int, error) { reads++; return copy(p, "a\n"), nil }), 9).Next()
	require.NoError(t, err)
	require.Equal(t, "a", string(line.Text))
	require.Equal(t, 1, reads)
}

func TestAReaderThatGivesNothingIsAnError(t *testing.T) {
	_, err := NewReader(readerFunc(func([]byte) (int, error) { return 0, nil }), 9).Next()
	require.ErrorIs(t, err, io.ErrNoProgress)
}

func TestAnEndlessLineHoldsNoMoreThanTheLimit(t *testing.T) {
	const limit = 3 << 20
	r := NewReader(readerFunc(func(p []byte) (int, error) { clear(p); return len(p), nil }), limit)
	for range 3 {
		line, err := r.Next()
		require.NoError(t, err)
		require.True(t, line.Split)
		require.Len(t, line.Text, limit)
	}
	require.LessOrEqual(t, cap(r.buf), limit+lookahead)
}

func TestALineCostsNoAllocation(t *testing.T) {
	r := NewReader(strings.NewReader(strings.Repeat("a line of some length\r\n", 20_000)), 100)
	require.Zero(t, testing.AllocsPerRun(1, func() {
		for range 10_000 {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		}
	}))
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("one\r\n\ntwo\rthree€😀\xff\nlast"), uint16(3))
	f.Add([]byte("12😀😀€é\r\n1234\r"), uint16(4))
	f.Add([]byte("a\r\r\n"), uint16(0))
	f.Fuzz(func(t *testing.T, input []byte, size uint16) {
		limit := int(size) + 1
		all, err := readAll(bytes.NewReader(input), limit)
		require.ErrorIs(t, err, io.EOF)
		trickled, _ := readAll(iotest.OneByteReader(bytes.NewReader(input)), limit)
		require.Equal(t, all, trickled, "the size of the reads must not matter")

		var number, offset int64
		for whole := range bytes.Lines(input) {
			number++
			want, terminated := bytes.CutSuffix(whole, []byte("\n"))
			if terminated {
				want = bytes.TrimSuffix(want, []byte("\r"))
			}
			got := []byte{}
			for more := true; more; all = all[1:] {
				line := all[0]
				got, more = append(got, line.Text...), line.Split
				require.Equal(t, number, line.Number)
				require.LessOrEqual(t, len(line.Text), limit)
				require.True(t, utf8.Valid(line.Text) || !utf8.Valid(want) || limit < utf8.UTFMax, "cut inside a character")
				if more {
					require.Greater(t, len(want), limit)
					require.Equal(t, offset+int64(len(got)), line.End)
				} else {
					offset += int64(len(whole))
					require.Equal(t, offset, line.End)
				}
			}
			require.Equal(t, want, got)
		}
		require.Empty(t, all)
	})
}
