package channel

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
	"example.com/millrace/internal/seglog/fakedisk"
)

func TestFailuresToSaveTheCheckpointAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, disk := prepare(t, "file", nil), fakedisk.New(1)
		f.disk = disk
		f.restart()
		var failures atomic.Int64
		disk.Before(func(op fakedisk.Op, path string) error {
			if op == fakedisk.Sync && filepath.Base(path) == "checkpoint" && failures.Add(1) <= 2 {
				return syscall.EIO
			}
			return nil
		})
		f.put(0, 10)
		time.Sleep(5 * time.Second)
		counts, _ := f.setup.Counters.Snapshot()
		require.EqualValues(t, 2, counts["CheckpointWriteErrorCount"])
		require.Equal(t, numbered(0, 10), f.drain())
	})
}

func TestAClosedFileChannelSaysWhatItLeavesInEachDirectory(t *testing.T) {
	const leaving = "undelivered events stay on disk"
	a, b := t.TempDir(), t.TempDir()
	for dir, count := range map[string]int{a: 10, b: 20} {
		f := open(t, "file", config.Properties{"dataDirs": dir})
		f.put(0, count)
		require.NoError(t, f.Close(context.Background()))
	}

	f := open(t, "file", config.Properties{"dataDirs": a + "," + b})
	c := f.consumer()
	f.take(c, 3)
	require.NoError(t, c.Commit())
	f.take(c, 2)
	require.NoError(t, f.Close(context.Background()))
	require.Regexp(t, leaving+`.* events=10 directory=.*`+filepath.Base(a)+`\W+`+subdir, f.logs.String())
	require.Regexp(t, leaving+`.* events=17 directory=.*`+filepath.Base(b)+`\W+`+subdir, f.logs.String())

	drained := open(t, "file", f.props)
	require.Len(t, drained.drain(), 27)
	require.NoError(t, drained.Close(context.Background()))
	require.NotContains(t, drained.logs.String(), leaving)
}
