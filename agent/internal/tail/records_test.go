package tail

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/javaregex"
)

func FuzzRecordsDoNotDependOnWhereReadsEnd(f *testing.F) {
	f.Add([]byte("a\n b\r\n c\nd\n\n e"), uint8(9), uint8(1), uint8(0), true)
	f.Add([]byte("€€€€€€€\n b\n 12345678901\nc\r\n"), uint8(4), uint8(2), uint8(0), true)
	f.Add([]byte("12345\r\n123456\n\n"), uint8(4), uint8(0), uint8(0), false)
	f.Add([]byte("a\x00\n\x00\x3d\xd8\x00\xde\x00\xde\x0a\x0a\n\x00\x3d\xd8b"), uint8(1), uint8(0), uint8(1), false)
	pattern, err := javaregex.Compile("^ ")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, text []byte, limit, step, coding uint8, multiline bool) {
		e := []encoding{utf8Text, utf16LE, utf16BE}[coding%3]
		cut := func(step int) (all []Record) {
			c := splitter{limit: utf8.UTFMax + int(limit)}
			if multiline {
				c.Pattern = pattern
			}
			for pos, end := 0, 0; end < len(text); pos += c.consumed {
				how := mayContinue
				if end = min(end+step, len(text)); end == len(text) {
					how = fileEnds
				}
				c.reset(text[pos:end], e, mark{Pos: int64(pos), Piece: c.piece}, how)
				all = append(all, c.batch(len(text))...)
			}
			require.False(t, slices.ContainsFunc(all, func(r Record) bool { return len(r.Body) > c.limit }))
			for i := range all {
				all[i].Body = append([]byte{}, all[i].Body...) // nil and empty are alike
			}
			return all
		}
		require.Equal(t, cut(len(text)), cut(1+int(step)))
	})
}
