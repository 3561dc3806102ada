package seglog_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/internal/seglog/fakedisk"
)

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(data), 0o600))
}

// stopped returns a closed log of two segments, each of three records.
func stopped(t *testing.T) *rig {
	t.Helper()
	r := inDirectory(t, t.TempDir(), seglog.Options{SegmentSize: 3 * recordSize})
	r.put(0, 30)
	require.NoError(t, r.Close())
	return r
}

// flip changes a byte of a segment on the fake disk, and returns the segment.
func (r *rig) flip(segment, offset int) []byte {
	entries, err := r.disk.List(r.dir)
	require.NoError(r.t, err)
	file, err := r.disk.OpenFile(filepath.Join(r.dir, entries[segment].Name), os.O_RDWR)
	require.NoError(r.t, err)
	data := make([]byte, entries[segment].Size)
	_, err = file.ReadAt(data, 0)
	require.NoError(r.t, err)
	data[offset] ^= 0x10
	_, err = file.WriteAt(data, 0)
	require.NoError(r.t, err)
	return data
}

func (r *rig) requireKept(want []byte) {
	require.Len(r.t, r.damage, 1)
	require.NoError(r.t, r.damage[0].Err)
	file, err := r.disk.OpenFile(r.damage[0].KeptIn, os.O_RDONLY)
	require.NoError(r.t, err)
	kept := make([]byte, len(want)+1)
	n, _ := file.ReadAt(kept, 0)
	require.Equal(r.t, want, kept[:n])
}

func TestAnyFlippedByteCostsOnlyItsRecord(t *testing.T) {
	for at := range 6 * recordSize {
		r := onFakeDisk(t, 1, seglog.Options{SegmentSize: 3 * recordSize})
		r.put(0, 30)
		require.NoError(t, r.Close())
		record := at / recordSize
		segment := r.flip(record/3, at%(3*recordSize))

		r.open().put(30, 35)
		require.Equal(t, between(0, 5*record, 5*record+5, 35), r.read(), "byte %d", at)
		r.requireKept(segment[record%3*recordSize:][:recordSize])
		require.EqualValues(t, 5, r.damage[0].Events)
		require.EqualValues(t, 30, r.Status().Events)

		require.NoError(t, r.Close())
		require.Len(t, r.open().read(), 30)
		require.Len(t, r.damage, 1, "it is reported once")
		require.NoError(t, r.Close())
	}
}

func TestDamageIsKeptOnAFullDisk(t *testing.T) {
	r := onFakeDisk(t, 1, seglog.Options{})
	r.put(0, 15)
	segment := r.flip(0, recordSize+40)
	r.disk.Resize(r.disk.Used())
	require.Equal(t, between(0, 5, 10, 15), r.read())
	require.NoError(t, r.Commit(0, 15))
	require.NoError(t, r.Close())
	r.requireKept(segment)
}

func TestRecordsInsideABodyAreNotDelivered(t *testing.T) {
	// These have the very numbers that the damaged record has.
	foreign, err := os.ReadFile(stopped(t).segments()[1])
	require.NoError(t, err)

	r := inDirectory(t, t.TempDir(), seglog.Options{})
	r.put(0, 15)
	path := r.segments()[0]
	own, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, r.Append(slices.Repeat([]event.Event{{Body: slices.Concat(foreign, own)}}, 15)))
	r.put(30, 35)
	edit(t, path, func(data []byte) []byte { data[len(own)] ^= 1; return data })
	require.Equal(t, between(0, 15, 30, 35), r.read())
}

func TestATornTailIsDroppedWhereverItEnds(t *testing.T) {
	for _, left := range []int{0, 3, 20, 32, recordSize - 1} {
		r := stopped(t)
		require.NoError(t, os.Remove(filepath.Join(r.dir, "checkpoint")))
		edit(t, r.segments()[1], func(data []byte) []byte { return data[:2*recordSize+left] })
		require.EqualValues(t, 25, r.open().Status().Events)
		r.put(30, 35)
		require.NoError(t, r.Close())
		require.Equal(t, between(0, 25, 30, 35), r.open().read())
		require.Empty(t, r.damage)
	}
}

func TestARemovedSegmentIsReported(t *testing.T) {
	r := stopped(t)
	r.open().put(30, 35)
	require.NoError(t, os.Remove(r.segments()[1]))
	require.Equal(t, between(0, 15, 30, 35), r.read())
	require.Len(t, r.damage, 1)
	require.EqualValues(t, 15, r.damage[0].Events)
}

func TestABadCheckpointIsRebuilt(t *testing.T) {
	foreign, err := os.ReadFile("testdata/v1/checkpoint")
	require.NoError(t, err)
	for name, change := range map[string]func([]byte) []byte{
		"empty":           func([]byte) []byte { return nil },
		"garbage":         func([]byte) []byte { return bytes.Repeat([]byte{0xff}, 9000) },
		"cut short":       func(data []byte) []byte { return data[:30] },
		"flipped version": func(data []byte) []byte { data[11] = 9; return data },
		"another log's":   func([]byte) []byte { return foreign },
	} {
		t.Run(name, func(t *testing.T) {
			r := stopped(t)
			edit(t, filepath.Join(r.dir, "checkpoint"), change)
			require.Equal(t, between(0, 30), r.open().read())
			require.NoError(t, r.Commit(0, 7))
			require.NoError(t, r.Close())
			require.Equal(t, between(7, 30), r.open().read())
		})
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	checkpoint := []byte("MILLRACE\x00\x00\x00\x02\x00\x00\x00\x01?")
	checkpoint = binary.BigEndian.AppendUint32(checkpoint, crc32.Checksum(checkpoint, crc32.MakeTable(crc32.Castagnoli)))
	for name, content := range map[string][]byte{"anything.v2.seg": nil, "checkpoint": checkpoint} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		_, err := seglog.Open(dir, seglog.Options{})
		require.ErrorContains(t, err, name+" has format version 2")
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, 1, "nothing is written")
	}
}

func TestSegmentsOfTwoLogsAreRefused(t *testing.T) {
	r, stray := stopped(t), stopped(t).segments()[0]
	require.NoError(t, os.Rename(stray, filepath.Join(r.dir, filepath.Base(stray))))
	_, err := seglog.Open(r.dir, seglog.Options{})
	require.ErrorContains(t, err, "two different logs")
}

func FuzzRead(f *testing.F) {
	paths, err := filepath.Glob("testdata/v1/*.seg")
	require.NoError(f, err)
	segment, err := os.ReadFile(paths[0])
	require.NoError(f, err)
	checkpoint, err := os.ReadFile("testdata/v1/checkpoint")
	require.NoError(f, err)
	f.Add(segment, checkpoint[:100])
	f.Add(segment[:50], []byte{})
	f.Add(slices.Concat(segment[1:], segment, segment), checkpoint[:40])

	f.Fuzz(func(t *testing.T, segment, checkpoint []byte) {
		r := &rig{t: t, dir: "log", disk: fakedisk.New(1)}
		for name, content := range map[string][]byte{filepath.Base(paths[0]): segment, "checkpoint": checkpoint} {
			file, err := r.disk.OpenFile(filepath.Join(r.dir, name), os.O_CREATE)
			require.NoError(t, err)
			_, err = file.WriteAt(content, 0)
			require.NoError(t, err)
		}
		counted := r.open().Status().Events
		found := int64(len(r.read()))
		for _, damage := range r.damage {
			found += damage.Events
		}
		require.Equal(t, counted, found, "each event is delivered or reported")
	})
}

func TestDamageAfterTheLastCheckpointIsKept(t *testing.T) {
	for at := range recordSize {
		r := onFakeDisk(t, 1, seglog.Options{})
		r.put(0, 15)
		require.NoError(t, r.Close())
		require.NoError(t, r.disk.Remove(filepath.Join(r.dir, "checkpoint")))
		segment := r.flip(0, 2*recordSize+at)
		require.Equal(t, between(0, 10), r.open().read())
		require.NoError(t, r.Commit(0, 10))
		require.NoError(t, r.Close())

		left, err := r.disk.List(r.dir)
		require.NoError(t, err)
		require.Len(t, left, 1, "byte %d", at)
		r.damage = []seglog.Damage{{KeptIn: filepath.Join(r.dir, left[0].Name)}}
		r.requireKept(segment[2*recordSize:])
	}
}
