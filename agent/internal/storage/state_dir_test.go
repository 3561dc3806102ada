package storage_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/storage"
)

func dirOf(t *testing.T, root, agent, file string) string {
	t.Helper()
	dir, err := storage.StateDir(root, agent, []string{file})
	require.NoError(t, err)
	return dir
}

func TestANamesakeIsAnAgentOfTheSameNameWithOtherFiles(t *testing.T) {
	root := t.TempDir()
	own, moved, other := dirOf(t, root, "a", "new.conf"), dirOf(t, root, "a", "old.conf"), dirOf(t, root, "a-b", "new.conf")
	for _, dir := range []string{own, moved, other} {
		require.NoError(t, os.Mkdir(dir, 0o700))
	}
	require.ElementsMatch(t, []string{moved, other}, storage.Siblings(own))
	require.Equal(t, []string{moved}, storage.SiblingsOfSameName(own))
}

func TestADirectoryThatIsALinkToAnOldOneIsNotItsOwnNamesake(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a link needs a privilege there")
	}
	root := t.TempDir()
	own, old := dirOf(t, root, "a", "new.conf"), dirOf(t, root, "a", "old.conf")
	require.NoError(t, os.Mkdir(old, 0o700))
	require.NoError(t, os.Symlink(filepath.Base(old), own))
	require.Empty(t, storage.SiblingsOfSameName(own))
	require.Empty(t, storage.SiblingsOfSameName(old))
}
