package lines_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/lines"
)

func TestAWindowKeepsBackAnUnfinishedLineUnlessTheStreamEnds(t *testing.T) {
	for ends, want := range map[bool]error{false: io.ErrUnexpectedEOF, true: nil} {
		r := lines.Window([]byte("one\r\ntw"), 10, ends)
		line, err := r.Next()
		require.NoError(t, err)
		require.Equal(t, lines.Line{Text: []byte("one"), Number: 1, End: 5}, line)
		_, err = r.Next()
		require.ErrorIs(t, err, want)
	}
}
