package lines_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/lines"
)

func TestDecodeBOMDoesNotWaitForMoreThanAShortFirstLine(t *testing.T) {
	rest := strings.NewReader("later")
	text, err := lines.DecodeBOM(io.MultiReader(strings.NewReader("a\n"), rest))
	require.NoError(t, err)
	line, err := lines.NewReader(text, 9).Next()
	require.NoError(t, err)
	require.Equal(t, "a", string(line.Text))
	require.Equal(t, len("later"), rest.Len())
}

func TestDecodeBOMAppliesAMarkAndKeepsOtherBytes(t *testing.T) {
	for raw, want := range map[string]string{"": "", "\uFEFFa\xff": "a\xff", "\xfe\xff\x00\xe9": "é", "\xffab": "\xffab"} {
		text, err := lines.DecodeBOM(iotest.OneByteReader(strings.NewReader(raw)))
		require.NoError(t, err)
		got, err := io.ReadAll(text)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}
