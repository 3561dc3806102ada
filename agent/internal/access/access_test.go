package access

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachKindOfPathIsJudgedAndNoneIsMade(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("file", nil, 0o600))

	require.NoError(t, File("file", Read|Write))
	require.ErrorIs(t, File(".", Read), errIsDir)
	require.ErrorIs(t, File("missing", Read), fs.ErrNotExist)

	require.NoError(t, Dir(".", Read|Write))
	require.ErrorIs(t, Dir("file", Read), errNotDir)
	require.ErrorIs(t, Dir("missing", Read), fs.ErrNotExist)

	require.NoError(t, MakeDir("a/b/c"))
	require.Error(t, MakeDir("file/b/c"))

	require.NoError(t, ReplaceFile("file"))
	require.NoError(t, ReplaceFile("a/b/new"))
	require.ErrorIs(t, ReplaceFile("."), errIsDir)

	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Len(t, entries, 1)
}
