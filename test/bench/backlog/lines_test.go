package backlog

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOutputMustBeExactlyTheBacklog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lines")
	sum, err := writeBacklog(path, 0, 2)
	require.NoError(t, err)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Len(t, text, 2*batchSize*lineSize)
	require.Equal(t, 2*batchSize, bytes.Count(text, []byte("\n")))

	check := func(parts ...[]byte) error {
		const earlier = "an earlier backlog\n"
		require.NoError(t, os.WriteFile(path, append([]byte(earlier), slices.Concat(parts...)...), 0o600))
		return checkOutput(path, int64(len(earlier)), sum)
	}
	first, rest := text[:lineSize], text[lineSize:]
	require.NoError(t, check(first, rest))
	require.Error(t, check(rest), "a line is lost")
	require.Error(t, check(first, rest, first), "a line is duplicated")
	require.Error(t, check(rest, first), "a line is out of order")
}
