package flumechannel_test

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/flumechannel"
)

func unpack(t *testing.T, name string) flumechannel.Dirs {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join("testdata", name+".zip"))
	require.NoError(t, err)
	defer archive.Close()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, archive))
	return dirsIn(root, 2)
}

func TestDirectoriesOfRealFlume(t *testing.T) {
	for _, name := range []string{"1.11.0-killed", "1.9.0-stopped"} {
		dirs := unpack(t, name)
		for _, lost := range []string{"", dirs.Checkpoint, dirs.Backup} {
			require.NoError(t, os.RemoveAll(lost))
			got := read(t, dirs)
			require.Equal(t, numbered(700, 1500), got.events, "%s without %q", name, lost)
			require.Equal(t, lost == dirs.Backup, got.NoCheckpoint != nil, "%s without %q: %v", name, lost, got.NoCheckpoint)
			require.Empty(t, got.damage)
		}
	}
}

func TestRealFlumesCheckpointKeepsDeliveredEventsFromComingBack(t *testing.T) {
	dirs := unpack(t, "awkward")
	got := read(t, dirs)
	require.Equal(t, numbered(10, 33), got.events)
	require.EqualValues(t, 3, got.Uncommitted)

	dirs.Checkpoint = ""
	require.Equal(t, numbered(0, 33), read(t, dirs).events)
}

func TestRealFlumesEncryptedLogsAreRefused(t *testing.T) {
	require.ErrorIs(t, flumechannel.Check(unpack(t, "encrypted")), flumechannel.ErrEncrypted)
}
