package channel

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOldestFollowsTheFirstUncommittedEvent(t *testing.T) {
	for _, kind := range []string{"memory", "file", "spillablememory"} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := open(t, kind, nil)
				require.Zero(t, f.Fill().Oldest)
				var putAt []time.Time
				for i := range 3 {
					putAt = append(putAt, time.Now())
					f.put(10*i, 10*i+10)
					time.Sleep(time.Minute)
				}
				slow, quick := f.consumer(), f.consumer()
				f.take(slow, 10)
				f.take(quick, 10)
				require.NoError(t, quick.Commit())
				require.Equal(t, putAt[0], f.Fill().Oldest, "an open transaction still counts")
				require.NoError(t, slow.Commit())
				require.Equal(t, putAt[2], f.Fill().Oldest)
				f.drain()
				require.Zero(t, f.Fill().Oldest)
				f.put(30, 31)
				require.Equal(t, time.Now(), f.Fill().Oldest)
			})
		})
	}
}

func TestAnInheritedBacklogIsAsOldAsItsSegment(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			f := open(t, kind, nil)
			f.put(0, 10)
			require.NoError(t, f.Close(context.Background()))
			dir := f.setup.StateDir
			if kind == "file" {
				dir = filepath.Join(f.props["dataDirs"], subdir)
			}
			segments, err := filepath.Glob(filepath.Join(dir, "*.seg"))
			require.NoError(t, err)
			yesterday := time.Now().Add(-24 * time.Hour)
			require.NoError(t, os.Chtimes(segments[0], yesterday, yesterday))

			f.restart()
			f.put(10, 20)
			require.WithinDuration(t, yesterday, f.Fill().Oldest, 2*time.Second)
			c := f.consumer()
			f.take(c, 10)
			require.NoError(t, c.Commit())
			require.WithinDuration(t, time.Now(), f.Fill().Oldest, time.Hour)
		})
	}
}
