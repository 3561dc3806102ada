package channel

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog/fakedisk"
)

func TestAFullDiskRefusesPutsOnlyAndDrainsUnaided(t *testing.T) {
	for name, tc := range map[string]struct{ writeFails, restart bool }{
		"below the minimum":               {},
		"below the minimum and restarted": {restart: true},
		"a write fails":                   {writeFails: true},
		"a write fails and restarted":     {writeFails: true, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, disk := prepare(t, "file", nil), fakedisk.New(1)
				disk.Resize(minRequiredSpace + 20_000)
				f.disk = disk
				f.restart()
				f.put(0, 100)
				if tc.writeFails {
					disk.Resize(20_000)
				}
				acked := 100
				for ; f.offer(numbered(acked, acked+100)) == nil; acked += 100 {
					require.Less(t, acked, 2000)
				}
				require.ErrorIs(t, f.offer(numbered(0, 1)), component.ErrFull)
				require.ErrorIs(t, f.failure(), component.ErrFull)

				c := f.consumer()
				f.take(c, 30)
				c.Rollback()
				f.take(c, 10)
				require.NoError(t, c.Commit())
				if tc.writeFails {
					disk.Resize(disk.Used())
				}
				if tc.restart {
					f.restart()
				}
				require.Equal(t, numbered(10, acked), f.drain())
				time.Sleep(3 * time.Second)
				require.Less(t, disk.Used(), int64(5000))

				if tc.writeFails {
					disk.Resize(minRequiredSpace + 20_000)
					time.Sleep(2 * time.Second)
				}
				require.NoError(t, f.failure())
				f.put(0, 100)
				require.Equal(t, numbered(0, 100), f.drain())
			})
		})
	}
}

func TestDamageAfterAHardStopNeedsNoRepair(t *testing.T) {
	f := open(t, "file", config.Properties{"maxFileSize": "800", "capacity": "60"})
	for i := 0; i < 60; i += 10 {
		f.put(i, i+10)
	}
	require.NoError(t, f.Close(context.Background()))
	dir := filepath.Join(f.props["dataDirs"], subdir)
	segments, err := filepath.Glob(filepath.Join(dir, "*.seg"))
	require.NoError(t, err)
	require.Len(t, segments, 2)
	older, err := os.ReadFile(segments[0])
	require.NoError(t, err)
	older[len(older)/2] ^= 1
	require.NoError(t, os.WriteFile(segments[0], older, 0o600))
	require.NoError(t, os.Truncate(segments[1], int64(len(older)-100)))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "checkpoint"), []byte("garbage"), 0o600))

	f.restart()
	require.Equal(t, slices.Concat(numbered(0, 10), numbered(20, 50)), f.drain())
	counts, _ := f.setup.Counters.Snapshot()
	require.Equal(t, map[string]int64{
		"DamagedRecordCount": 1, "DamagedEventCount": 10, "CheckpointWriteErrorCount": 0, "CheckpointBackupWriteErrorCount": 0,
	}, counts)
	require.Contains(t, f.logs.String(), "kept_in=")
	f.put(0, 60)
}

func TestChangingDataDirsStrandsNothing(t *testing.T) {
	a, b, c := t.TempDir(), filepath.Join(t.TempDir(), "with space"), t.TempDir()
	f := open(t, "file", config.Properties{"dataDirs": a})
	for i, dirs := range []string{b + " , " + a + "," + a + ",", a + "," + b, c} {
		f.put(10*i, 10*i+10)
		f.props["dataDirs"] = dirs
		f.restart()
	}
	f.put(30, 40)
	f.props["dataDirs"] = c + "," + a
	f.restart()
	require.Equal(t, numbered(0, 40), f.drain())
}

func TestTwoChannelsOnTheDefaultsGetAClearError(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	open(t, "file", config.Properties{"dataDirs": ""})
	second := prepare(t, "file", config.Properties{"dataDirs": ""})
	_, err := second.build()
	require.NoError(t, err)
	err = second.Open(t.Context())
	require.ErrorIs(t, err, filesys.ErrLocked)
	require.ErrorContains(t, err, "give each its own dataDirs")
}

func TestEncryptionIsAnError(t *testing.T) {
	f := prepare(t, "file", config.Properties{"encryption.keyProvider.keyStoreFile": "keys"})
	_, err := f.build()
	require.ErrorContains(t, err, "encryption.keyProvider.keyStoreFile")
	require.NoDirExists(t, f.props["dataDirs"])
}

func TestKeysThatWeakenOrDoNothingWarn(t *testing.T) {
	props := config.Properties{"fsyncPerTransaction": "false", "transactionCapacity": "10", "useDualCheckpoints": "true"}
	f := prepare(t, "file", props)
	warnings, err := f.build()
	require.NoError(t, err)
	var keys []string
	for _, w := range warnings {
		keys = append(keys, w.Key)
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(props)), keys)
	require.False(t, f.Fill().Durable)
}

func TestSpillableMemoryRunsOnTheFileChannel(t *testing.T) {
	f := open(t, "org.apache.flume.channel.SpillableMemoryChannel", config.Properties{"memoryCapacity": "5", "overflowCapacity": "20"})
	f.put(0, 25)
	require.ErrorIs(t, f.offer(sized(1)), component.ErrFull)
	require.True(t, f.Fill().Durable)
	f.restart()
	require.False(t, f.hasSave())
	require.Equal(t, numbered(0, 25), f.drain())
}
