package channel

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/internal/seglog/fakedisk"
)

func TestEachStartNamesADirectoryThatWasLeftWithEvents(t *testing.T) {
	const left = "level=WARN"
	f := open(t, "file", nil)
	first := f.props
	f.put(0, 10)

	f.props = config.Properties{"dataDirs": t.TempDir()}
	f.restart()
	f.kind, f.props = "memory", nil
	f.restart()
	require.Equal(t, 2, strings.Count(f.logs.String(), left))

	f.kind, f.props = "file", first
	f.restart()
	require.Equal(t, numbered(0, 10), f.drain())
	f.kind, f.props = "memory", nil
	f.restart()
	require.Equal(t, 2, strings.Count(f.logs.String(), left))
	require.NoDirExists(t, f.setup.StateDir)
}

func (f *fixture) deleteSegments() {
	segments, err := filepath.Glob(filepath.Join(f.props["dataDirs"], subdir, "*.seg"))
	require.NoError(f.t, err)
	require.NotEmpty(f.t, segments)
	for _, path := range segments {
		require.NoError(f.t, os.Remove(path))
	}
}

func TestPutsDoNotGoOnIntoADeletedSegment(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not delete an open file")
	}
	synctest.Test(t, func(t *testing.T) {
		f := open(t, "file", nil)
		f.put(0, 10)
		f.deleteSegments()
		f.put(10, 20)
		f.restart()
		require.Equal(t, numbered(10, 20), f.drain())
		require.Contains(t, f.logs.String(), "deleted while in use")
	})
}

func TestLosingEverySegmentIsReported(t *testing.T) {
	f := open(t, "file", nil)
	f.put(0, 10)
	require.NoError(t, f.Close(context.Background()))
	f.deleteSegments()
	f.restart()
	require.Regexp(t, "loss=damaged_record events=10", f.logs.String())
}

func TestAFullDiskIsReportedAtTheStartAndForgottenWithNoPut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, disk := prepare(t, "file", nil), fakedisk.New(1)
		f.disk = disk
		disk.Resize(minRequiredSpace / 2)
		f.restart()
		require.Contains(t, f.logs.String(), "condition=write_failed")

		disk.Resize(1 << 30)
		time.Sleep(1500 * time.Millisecond)
		disk.Resize(disk.Used())
		require.ErrorIs(t, f.offer(numbered(0, 100)), component.ErrFull)
		disk.Resize(1 << 30)
		time.Sleep(2 * time.Second)
		require.NoError(t, f.failure())
	})
}

// fullAt is the real file system, except that one directory has no free space.
type fullAt struct {
	seglog.OS
	dir string
}

func (d fullAt) Free(dir string) (int64, error) {
	if dir == d.dir {
		return 0, nil
	}
	return d.OS.Free(dir)
}

func TestAFullDiskThatIsOnlyReadIsNoCondition(t *testing.T) {
	before := open(t, "memory", nil)
	before.put(0, 50)
	require.NoError(t, before.Close(context.Background()))

	f := prepare(t, "file", nil)
	f.setup.StateDir, f.disk = before.setup.StateDir, fullAt{dir: before.setup.StateDir}
	f.restart()
	require.Equal(t, numbered(0, 50), f.drain())
	require.NoError(t, f.failure())
	require.NotContains(t, f.logs.String(), "write_failed")
}
