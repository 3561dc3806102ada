package seglog_test

import (
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/seglog"
	"example.com/millrace/internal/seglog/fakedisk"
)

func TestCommitsOutliveTheProcessWithinMillisecondsAndCostNoSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := onFakeDisk(t, 1, seglog.Options{})
		r.put(0, 1000)
		require.Len(t, r.read(), 1000)
		var writes, syncs atomic.Int64
		r.disk.Before(func(op fakedisk.Op, _ string) error {
			if op == fakedisk.Write {
				writes.Add(1)
			}
			if op == fakedisk.Sync {
				syncs.Add(1)
			}
			return nil
		})
		for n := range uint64(900) {
			require.NoError(t, r.Commit(n, 1))
			pass(100 * time.Microsecond)
		}
		pass(10 * time.Millisecond)
		require.Zero(t, syncs.Load())
		require.LessOrEqual(t, writes.Load(), int64(20), "commits share their checkpoint writes")

		r.cutPower(1) // all that was written survives, as when only the process dies
		require.Equal(t, between(900, 1000), r.read())
	})
}

func TestACheckpointThatTheUserMayNotReadIsNotRebuilt(t *testing.T) {
	r := onFakeDisk(t, 1, seglog.Options{})
	r.put(0, 5)
	require.NoError(t, r.Close())
	r.disk.Before(func(_ fakedisk.Op, path string) error {
		if filepath.Base(path) == "checkpoint" {
			return syscall.EACCES
		}
		return nil
	})
	_, err := seglog.Open(r.dir, seglog.Options{FS: r.disk, Logger: slog.New(slog.DiscardHandler)})
	require.ErrorIs(t, err, syscall.EACCES)
}
