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

	require.NoError(t, Folder(".", Read|Write))
	require.ErrorIs(t, Folder("file", Read), errNotDir)
	require.ErrorIs(t, Folder("missing", Read), fs.ErrNotExist)

	require.NoError(t, MakeFolder("a/b/c"))
	require.Error(t, MakeFolder("file/b/c"))

	require.NoError(t, ReplaceFile("file"))
	require.NoError(t, ReplaceFile("a/b/new"))
	require.ErrorIs(t, ReplaceFile("."), errIsDir)

	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Len(t, entries, 1)
}
