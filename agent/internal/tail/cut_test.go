package tail

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/javaregex"
)

func FuzzRecordsDoNotDependOnWhereReadsEnd(f *testing.F) {
	f.Add([]byte("a\n b\r\n c\nd\n\n e"), uint8(9), uint8(1), true)
	f.Add([]byte("€€€€€€€\n b\n 12345678901\nc\r\n"), uint8(4), uint8(2), true)
	f.Add([]byte("12345\r\n123456\n\n"), uint8(4), uint8(0), false)
	pattern, err := javaregex.Compile("^ ")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, text []byte, limit, step uint8, multiline bool) {
		cut := func(step int) (all []Record) {
			c := cutter{limit: 1 + int(limit)}
			if multiline {
				c.Pattern = pattern
			}
			for pos, end := 0, 0; end < len(text); pos += c.used {
				how := mayGoOn
				if end = min(end+step, len(text)); end == len(text) {
					how = fileEnds
				}
				c.reset(text[pos:end], int64(pos), c.piece, how)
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
