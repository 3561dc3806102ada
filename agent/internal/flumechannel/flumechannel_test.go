package flumechannel_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/flumechannel/flumetest"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire/wiretest"
)

func dirsIn(root string, dataDirs int) flumechannel.Dirs {
	dirs := flumechannel.Dirs{Checkpoint: filepath.Join(root, "checkpoint"), Backup: filepath.Join(root, "backup")}
	for i := range dataDirs {
		dirs.Data = append(dirs.Data, filepath.Join(root, fmt.Sprint("data", i)))
	}
	return dirs
}

func start(t *testing.T, dataDirs int) *flumetest.Channel {
	t.Helper()
	return flumetest.New(t, dirsIn(t.TempDir(), dataDirs))
}

func numbered(from, to int) []event.Event {
	events := []event.Event{}
	for i := from; i < to; i++ {
		events = append(events, event.NewText(fmt.Sprintf("event %05d", i), map[string]string{"n": fmt.Sprint(i)}))
	}
	return events
}

// A reading is all that the reader says of some directories.
type reading struct {
	*flumechannel.Backlog
	events []event.Event
	damage []flumechannel.Damage
}

func tryRead(dirs flumechannel.Dirs) (r reading, err error) {
	if r.Backlog, err = flumechannel.Open(context.Background(), dirs); err != nil {
		return r, err
	}
	r.events = []event.Event{}
	err = r.Read(context.Background(), func(events []event.Event) error {
		r.events = append(r.events, events...)
		return nil
	}, func(d flumechannel.Damage) { r.damage = append(r.damage, d) })
	return r, err
}

func read(t require.TestingT, dirs flumechannel.Dirs) reading {
	r, err := tryRead(dirs)
	require.NoError(t, err)
	return r
}

func rewrite(t require.TestingT, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(data), 0o600))
}

// A history is random work by two sources and one sink.
type history struct {
	*flumetest.Channel
	sources [2]*flumetest.Tx
	pending [2]int
	sink    *flumetest.Tx
	next    int
}

func (h *history) step(t *rapid.T) {
	begin := func(tx **flumetest.Tx) *flumetest.Tx {
		if *tx == nil {
			*tx = h.Begin(rapid.IntRange(0, len(h.Data)-1).Draw(t, "folder"))
		}
		return *tx
	}
	source, n := rapid.IntRange(0, 1).Draw(t, "source"), rapid.IntRange(1, 9).Draw(t, "events")
	switch rapid.SampledFrom([]string{"put", "put", "commit", "commit", "abort", "take", "take", "done", "done", "fail", "save"}).Draw(t, "op") {
	case "put":
		begin(&h.sources[source]).Put(numbered(h.next, h.next+n)...)
		h.next += n
		h.pending[source] += n
	case "commit":
		begin(&h.sources[source]).Commit()
		h.sources[source], h.pending[source] = nil, 0
	case "abort":
		begin(&h.sources[source]).Rollback()
		h.sources[source], h.pending[source] = nil, 0
	case "take":
		begin(&h.sink).Take(n)
	case "done":
		begin(&h.sink).Commit()
		h.sink = nil
	case "fail":
		begin(&h.sink).Rollback()
		h.sink = nil
	case "save":
		h.Checkpoint()
	}
}

func TestAKillAtAnyPointLeavesFlumesQueue(t *testing.T) {
	root := t.TempDir()
	wiretest.Check(t, func(t *rapid.T) {
		require.NoError(t, os.RemoveAll(root))
		h := &history{Channel: flumetest.New(t, dirsIn(root, rapid.IntRange(1, 3).Draw(t, "folders")))}
		for range rapid.IntRange(0, 120).Draw(t, "steps") {
			h.step(t)
		}
		h.Flush()
		if h.sink != nil {
			h.sink.Rollback() // as Flume would at its start
		}
		got := read(t, h.Dirs)
		require.Empty(t, got.damage)
		require.EqualValues(t, h.pending[0]+h.pending[1], got.Uncommitted)
		// Only the order of what a sink held at the checkpoint is not on disk.
		returned, err := os.Stat(filepath.Join(h.Dirs.Checkpoint, "inflighttakes"))
		if err == nil && returned.Size() > 32 {
			require.ElementsMatch(t, h.Events(), got.events)
		} else {
			require.Equal(t, h.Events(), got.events)
		}

		require.NoError(t, os.RemoveAll(h.Dirs.Checkpoint))
		got = read(t, h.Dirs)
		if len(h.Data) == 1 {
			require.Equal(t, h.Events(), got.events, "with one directory, the logs alone tell")
		} else {
			require.Subset(t, got.events, h.Events(), "the logs alone lose nothing")
		}
	})
}

func TestADeletedLogDoesNotBringItsTakesBack(t *testing.T) {
	c := start(t, 2)
	c.Begin(0).Put(numbered(0, 15)...).Commit()
	c.Begin(1).Take(15).Commit()
	c.Begin(1).Put(numbered(15, 60)...).Rollback()
	c.Begin(0).Put(numbered(60, 70)...).Commit()
	c.Checkpoint()
	require.NoFileExists(t, filepath.Join(c.Data[1], "log-2"))
	require.Equal(t, numbered(60, 70), read(t, c.Dirs).events)

	require.NoError(t, os.RemoveAll(c.Dirs.Checkpoint))
	alone := read(t, c.Dirs)
	require.Error(t, alone.NoCheckpoint)
	require.Greater(t, len(alone.events), 10, "this is the case that needs the checkpoint")
}

func TestTakesThatWereOpenAtTheCheckpointComeFirstAndOnce(t *testing.T) {
	c := start(t, 2)
	c.Begin(1).Put(numbered(0, 5)...).Commit()
	c.Begin(0).Put(numbered(5, 20)...).Commit()
	sink := c.Begin(0).Take(10)
	c.Checkpoint()
	require.Equal(t, numbered(0, 20), read(t, c.Dirs).events)

	sink.Rollback()
	c.Begin(1).Take(3).Commit()
	c.Flush()
	require.Equal(t, numbered(3, 20), read(t, c.Dirs).events)
}

func TestLogsMayHaveBeenMovedAmongDirectories(t *testing.T) {
	c := start(t, 2)
	first, second := c.Begin(0).Put(numbered(30, 60)...), c.Begin(1).Put(numbered(0, 30)...)
	second.Commit()
	first.Commit()
	c.Flush()
	for _, name := range []string{"log-1", "log-1.meta"} {
		require.NoError(t, os.Rename(filepath.Join(c.Data[0], name), filepath.Join(c.Data[1], name)))
	}
	require.Equal(t, numbered(0, 60), read(t, c.Dirs).events)
}

func TestEventsOfAnyShapeAndManyLogs(t *testing.T) {
	c := start(t, 1)
	want := slices.Concat(numbered(0, 1500), []event.Event{
		{Body: []byte{}},
		event.New([]byte{0x80, 0x80}, map[string]string{"": ""}),
		event.New(slices.Repeat([]byte{0x80}, 300<<10), nil),
	})
	c.Begin(0).Put(want...).Commit()
	c.Flush()
	require.Equal(t, want, read(t, c.Dirs).events)
	c.Checkpoint()
	require.Equal(t, want, read(t, c.Dirs).events)
}

func TestATornEndIsNoDamage(t *testing.T) {
	c := start(t, 1)
	path := filepath.Join(c.Data[0], "log-1")
	c.Begin(0).Put(numbered(0, 2)...).Commit()
	c.Flush()
	whole := int(read(t, c.Dirs).LogBytes)
	c.Begin(0).Take(1).Rollback()
	c.Begin(0).Put(numbered(2, 3)...).Commit()
	c.Flush()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	for cut := range int(read(t, c.Dirs).LogBytes) - whole {
		for _, fill := range []int{0, 200} {
			require.NoError(t, os.WriteFile(path, slices.Concat(data[:whole+cut], slices.Repeat([]byte{0x80}, fill)), 0o600))
			got := read(t, c.Dirs)
			require.Equal(t, numbered(0, 2), got.events, "cut at %d", cut)
			require.Empty(t, got.damage, "cut at %d", cut)
		}
	}
}

// Flume has a checksum for bodies only, so a changed header goes unseen.
func TestADamagedByteCostsAtMostItsEventAndIsNeverSilent(t *testing.T) {
	for _, saved := range []bool{false, true} {
		c := start(t, 1)
		for i := range 3 {
			c.Begin(0).Put(numbered(2*i, 2*i+2)...).Commit()
		}
		if c.Flush(); saved {
			c.Checkpoint()
		}
		path := filepath.Join(c.Data[0], "log-1")
		for at := range read(t, c.Dirs).LogBytes {
			flip := func(data []byte) []byte { data[at] ^= 0x41; return data }
			rewrite(t, path, flip)
			got := read(t, c.Dirs)
			rewrite(t, path, flip)
			assert.GreaterOrEqual(t, len(got.events), 5, "byte %d", at)
			assert.True(t, len(got.events) == 6 || len(got.damage) > 0 || got.Uncommitted > 0, "byte %d", at)
			for _, e := range got.events {
				assert.Regexp(t, `^event 0000[0-5]$`, string(e.Body), "byte %d", at)
			}
		}
	}
}

func TestReadingGoesOnAfterAHoleWithThePutsWhoseCommitWasInIt(t *testing.T) {
	c := start(t, 1)
	c.MaxFileSize = 1 << 20
	tx := c.Begin(0).Put(numbered(0, 5)...)
	c.Flush()
	from := read(t, c.Dirs).LogBytes
	tx.Put(numbered(5, 200)...).Commit()
	c.Flush()
	to := read(t, c.Dirs).LogBytes
	c.Begin(0).Put(numbered(200, 205)...).Commit()
	c.Flush()
	path := filepath.Join(c.Data[0], "log-1")
	rewrite(t, path, func(data []byte) []byte { clear(data[from:to]); return data })

	got := read(t, c.Dirs)
	require.Equal(t, slices.Concat(numbered(0, 5), numbered(200, 205)), got.events)
	require.Len(t, got.damage, 1)
	require.Equal(t, []any{path, from, to - from}, []any{got.damage[0].Path, got.damage[0].Offset, got.damage[0].Length})
}

func TestARecordThatTheIntegrityToolStruckOutIsPassedOver(t *testing.T) {
	for _, saved := range []bool{false, true} {
		c := start(t, 1)
		c.Begin(0).Put(numbered(0, 3)...).Commit()
		if c.Flush(); saved {
			c.Checkpoint()
		}
		rewrite(t, filepath.Join(c.Data[0], "log-1"), func(data []byte) []byte { data[0] = 0; return data })
		got := read(t, c.Dirs)
		require.Equal(t, numbered(1, 3), got.events)
		require.Equal(t, saved, len(got.damage) == 1, "it is reported if the queue has it")
	}
}

func TestAnUnsoundCheckpointGivesWayToTheLogs(t *testing.T) {
	set := func(at int) func([]byte) []byte { return func(data []byte) []byte { data[at] ^= 1; return data } }
	for name, tc := range map[string]struct {
		file   string
		change func([]byte) []byte
	}{
		"unfinished":    {"checkpoint", set(39)},
		"older":         {"checkpoint", set(15)},
		"cut short":     {"checkpoint", func(data []byte) []byte { return data[:1030*8] }},
		"zeroed ring":   {"checkpoint", func(data []byte) []byte { clear(data[1029*8:]); return data }},
		"empty meta":    {"checkpoint.meta", func([]byte) []byte { return nil }},
		"damaged takes": {"inflighttakes", set(0)},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, 1)
			c.Begin(0).Put(numbered(0, 30)...).Commit()
			c.Begin(0).Take(10).Commit()
			c.Checkpoint()
			require.NoError(t, read(t, c.Dirs).NoCheckpoint)
			rewrite(t, filepath.Join(c.Dirs.Checkpoint, tc.file), tc.change)
			got := read(t, c.Dirs)
			require.ErrorContains(t, got.NoCheckpoint, tc.file)
			require.Equal(t, numbered(10, 30), got.events)
		})
	}
}

func TestAnotherChannelsCheckpointHidesNothing(t *testing.T) {
	c, other := start(t, 1), start(t, 1)
	c.Begin(0).Put(numbered(0, 3)...).Commit()
	c.Checkpoint()
	other.Begin(0).Put(numbered(0, 50)...).Rollback()
	other.Checkpoint()
	require.Equal(t, numbered(0, 3), read(t, flumechannel.Dirs{Data: c.Data, Checkpoint: other.Dirs.Checkpoint}).events)
}

func TestALogNeedsNoMetaFile(t *testing.T) {
	c := start(t, 1)
	c.Begin(0).Put(numbered(0, 3)...).Commit()
	c.Flush()
	require.NoError(t, os.Remove(filepath.Join(c.Data[0], "log-1.meta")))
	require.NoError(t, os.WriteFile(filepath.Join(c.Data[0], "log-2"), nil, 0o600))
	require.Equal(t, numbered(0, 3), read(t, c.Dirs).events)
}

func TestWhatCannotBeReadIsRefusedByName(t *testing.T) {
	for want, spoil := range map[string]func(*flumetest.Channel) error{
		"log-1 is encrypted": func(c *flumetest.Channel) error {
			c.Encrypted = true
			c.Checkpoint()
			return nil
		},
		"log-9 is not in the format of Flume 1.3 to 1.11: it has format 2": func(c *flumetest.Channel) error {
			return os.WriteFile(filepath.Join(c.Data[0], "log-9"), []byte{0, 0, 0, 2, 0, 0, 0, 9}, 0o600)
		},
		"log-9.meta": func(c *flumetest.Channel) error {
			return os.WriteFile(filepath.Join(c.Data[0], "log-9"), []byte("some other program's log"), 0o600)
		},
		"has 3 events in log-2, which is in none of the data directories": func(c *flumetest.Channel) error {
			return os.RemoveAll(c.Data[1])
		},
		"have the same number": func(c *flumetest.Channel) error {
			return os.WriteFile(filepath.Join(c.Data[1], "log-1"), nil, 0o600)
		},
	} {
		c := start(t, 2)
		c.Begin(1).Put(numbered(0, 3)...).Commit()
		c.Checkpoint()
		require.NoError(t, flumechannel.Check(c.Dirs))
		require.NoError(t, spoil(c))
		_, err := tryRead(c.Dirs)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, flumechannel.Check(c.Dirs), want)
	}
}

func TestReadingStopsWhenAskedTo(t *testing.T) {
	c := start(t, 1)
	c.MaxFileSize = 1 << 20
	c.Begin(0).Put(numbered(0, 5000)...).Commit()
	c.Checkpoint()
	backlog := read(t, c.Dirs).Backlog
	errFull := errors.New("full")
	require.ErrorIs(t, backlog.Read(t.Context(), func([]event.Event) error { return errFull }, nil), errFull)

	ctx, cancel := context.WithCancel(t.Context())
	batches := 0
	err := backlog.Read(ctx, func([]event.Event) error { batches++; cancel(); return nil }, nil)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, 1, batches)
	_, err = flumechannel.Open(ctx, c.Dirs)
	require.ErrorIs(t, err, context.Canceled)
}

func FuzzRead(f *testing.F) {
	dirs := dirsIn(f.TempDir(), 1)
	c := flumetest.New(f, dirs)
	c.Begin(0).Put(numbered(0, 4)...).Commit()
	sink, source := c.Begin(0).Take(1), c.Begin(0).Put(numbered(4, 5)...)
	c.Checkpoint()
	sink.Commit()
	source.Commit()
	c.Begin(0).Take(1).Rollback()
	c.Flush()
	var paths []string
	var sound [][]byte
	for i, name := range []string{
		"data0/log-1", "data0/log-1.meta",
		"checkpoint/checkpoint", "checkpoint/checkpoint.meta", "checkpoint/inflightputs", "checkpoint/inflighttakes",
	} {
		paths = append(paths, filepath.Join(filepath.Dir(dirs.Checkpoint), name))
		data, err := os.ReadFile(paths[i])
		require.NoError(f, err)
		sound = append(sound, data)
		f.Add(uint8(i), data, true)
	}
	f.Add(uint8(0), sound[0], false)
	paths, sound = append(paths, paths[2]+".snappy"), append(sound, nil)
	f.Add(uint8(6), []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x03\x01\x00\x03"), true)

	f.Fuzz(func(t *testing.T, which uint8, data []byte, useCheckpoint bool) {
		i := int(which) % len(paths)
		require.NoError(t, os.WriteFile(paths[i], data, 0o600))
		given := dirs
		if !useCheckpoint {
			given.Checkpoint = ""
		}
		got, err := tryRead(given)
		if sound[i] == nil {
			require.NoError(t, os.Remove(paths[i]))
		} else {
			require.NoError(t, os.WriteFile(paths[i], sound[i], 0o600))
		}
		if err != nil {
			return
		}
		for _, e := range got.events {
			require.LessOrEqual(t, int64(e.Size()), got.LogBytes)
		}
		if i > 0 && got.NoCheckpoint != nil {
			require.Equal(t, numbered(1, 5), got.events, "the log is whole")
		}
	})
}
