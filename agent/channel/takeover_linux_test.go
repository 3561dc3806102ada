package channel

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"example.com/millrace/internal/filesys"
)

// openAsFlume opens a folder's lock file, which is all that a running Flume has.
func openAsFlume(t *testing.T, dir string) *os.File {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(dir, flumeLockName), os.O_RDWR|os.O_CREATE, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func lockAsFlume(t *testing.T, dir string) error {
	t.Helper()
	return unix.FcntlFlock(openAsFlume(t, dir).Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

func TestARunningFlumeIsRefusedAndAKilledOneIsNot(t *testing.T) {
	h := newHost(t, "file")
	h.runFlume(0, 10)
	flumes := h.files()
	for _, dir := range []string{h.dirs.Checkpoint, h.dirs.Data[1]} {
		lock := openAsFlume(t, dir)
		err := h.tryOpen(t.Context())
		require.ErrorIs(t, err, filesys.ErrLocked)
		require.ErrorContains(t, err, dir+" is already in use by Flume")
		require.FileExists(t, lock.Name())
		require.Equal(t, flumes, h.files())
		if dir != h.dirs.Checkpoint {
			require.Contains(t, h.probe()[2].Note, "Flume")
		}
		require.NoError(t, lock.Close())
	}
	require.NotContains(t, h.probe()[2].Note, "Flume")
	h.restart()
	require.Equal(t, numbered(0, 10), h.drain())
}

func TestFlumesLockIsRespectedBeforeItHasAnyLog(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, lockAsFlume(t, dir))
	h := newHost(t, "file")
	h.props["dataDirs"] = dir
	require.ErrorIs(t, h.tryOpen(t.Context()), filesys.ErrLocked)
}

func TestFlumeIsKeptOutEvenAfterItDeletesTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, "file")
		h.restart()
		dir := h.dirs.Data[1]
		require.ErrorIs(t, lockAsFlume(t, dir), unix.EAGAIN)

		require.NoError(t, os.Remove(filepath.Join(dir, flumeLockName)))
		time.Sleep(250 * time.Millisecond)
		synctest.Wait()
		require.ErrorIs(t, lockAsFlume(t, dir), unix.EAGAIN)

		h.stop()
		require.NoFileExists(t, filepath.Join(dir, flumeLockName))
	})
}
