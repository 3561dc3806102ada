package filesys_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/filesys"
)

func TestALockHasOneHolderAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := filesys.Lock(path)
	require.NoError(t, err)

	_, err = filesys.Lock(path)
	require.ErrorIs(t, err, filesys.ErrLocked)
	require.ErrorContains(t, err, path)

	require.NoError(t, first.Close())
	second, err := filesys.Lock(path)
	require.NoError(t, err)
	require.NoError(t, second.Close())
}

func TestAMissingDirectoryIsNotTakenForALock(t *testing.T) {
	_, err := filesys.Lock(filepath.Join(t.TempDir(), "absent", "lock"))
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NotErrorIs(t, err, filesys.ErrLocked)
}

func TestReadersKeepOutAWriterButNotEachOther(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	writer, err := filesys.Lock(path)
	require.NoError(t, err)
	_, err = filesys.LockShared(path)
	require.ErrorIs(t, err, filesys.ErrLocked)
	require.NoError(t, writer.Close())

	for range 2 {
		reader, err := filesys.LockShared(path)
		require.NoError(t, err)
		t.Cleanup(func() { _ = reader.Close() })
	}
	_, err = filesys.Lock(path)
	require.ErrorIs(t, err, filesys.ErrLocked)
}

func TestLookingAtALockLeavesNoFileAndNoHold(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	require.False(t, filesys.IsLocked(path))
	require.NoFileExists(t, path)

	lock, err := filesys.Lock(path)
	require.NoError(t, err)
	require.True(t, filesys.IsLocked(path))
	require.NoError(t, lock.Close())
	require.False(t, filesys.IsLocked(path))
	require.False(t, filesys.IsLocked(path))
}

func TestASharedLockDoesNotCountAsLocked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	reader, err := filesys.LockShared(path)
	require.NoError(t, err)
	require.False(t, filesys.IsLocked(path), "or two commands that look at once would see a running agent")
	require.NoError(t, reader.Close())
}
