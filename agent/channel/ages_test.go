package channel

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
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

func TestASavedBacklogKeepsItsSizeAndAge(t *testing.T) {
	for _, writeBehind := range []string{"true", "false"} {
		t.Run("writeBehind "+writeBehind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, began := open(t, "memory", config.Properties{"writeBehind": writeBehind, "byteCapacity": "100000"}), time.Now()
				f.put(0, 100)
				time.Sleep(time.Minute)
				f.put(100, 200)
				for range 2 {
					f.restart()
					fill := f.Fill()
					require.WithinDuration(t, began, fill.Oldest, 0)
					require.GreaterOrEqual(t, fill.Bytes, int64(200*eventBytes))
					require.EqualValues(t, 100_000, fill.ByteCapacity-fill.Bytes, "saved events take no memory")
				}
				all, c := f.Fill().Bytes, f.consumer()
				f.take(c, 100)
				require.NoError(t, c.Commit())
				require.Equal(t, all/2, f.Fill().Bytes)
				require.True(t, f.Fill().Oldest.After(began))

				f.drain()
				require.Equal(t, component.Fill{Capacity: defaultMemoryCapacity, ByteCapacity: 100_000}, f.Fill())
				require.NoError(t, f.Close(t.Context()))
				require.False(t, f.hasSave())
			})
		})
	}
}
