package channel

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/internal/filesys/ownertest"
)

func TestRootDoesNotTakeOverAnotherUsersFlume(t *testing.T) {
	h := newHost(t, "file")
	h.runFlume(0, 10)
	logs, err := flumechannel.DataFiles(h.dirs.Data[1])
	require.NoError(t, err)
	ownertest.GiveAway(t, logs[0].Path)
	require.ErrorContains(t, h.tryOpen(t.Context()), ownertest.Refusal)
	require.ErrorContains(t, h.probe()[1].Err, ownertest.Refusal)
	require.NoDirExists(t, filepath.Join(h.dirs.Data[0], subdir))
}

func TestRootDoesNotOpenAnotherUsersChannel(t *testing.T) {
	h := newHost(t, "file")
	h.restart()
	h.stop()
	ownertest.GiveAway(t, filepath.Join(h.dirs.Data[0], subdir))
	require.ErrorContains(t, h.tryOpen(t.Context()), ownertest.Refusal)
}

func TestCheckingFindsAFileThatTheUserCannotAccess(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("permission bits do not bind root, nor anyone on Windows")
	}
	h := newHost(t, "file")
	h.restart()
	h.put(0, 1)
	h.stop()
	require.NoError(t, os.Chmod(filepath.Join(h.dirs.Data[0], subdir, "checkpoint"), 0))
	require.ErrorIs(t, h.probe()[0].Err, os.ErrPermission)
}
