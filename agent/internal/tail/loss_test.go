package tail

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/fdbudget"
)

func TestFilesThatVanishAndReturnAreNotReadAgain(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.opts.Groups[0].Dir = r.path("mount")
		r.write("mount/short.log", "one\n")
		r.write("mount/long.log", text(0, 200))
		r.read()
		r.pass(r.opts.IdleTimeout)
		r.read()
		r.rename("mount", "away")
		r.read()
		pause()
		r.read()
		r.pass(time.Hour)
		r.read()
		r.add("away/long.log", "more\n")
		r.rename("away", "mount")
		require.Equal(r, []string{"more"}, r.read())
		assert.Empty(r, r.losses())
	})
}

func TestFilesThatReturnWithOtherInodesAreNotReadAgain(t *testing.T) {
	r := newRig(t, narrow)
	r.write("short.log", "one\n")
	r.write("long.log", text(0, 200))
	r.read()
	r.stop()
	for _, name := range []string{"short.log", "long.log"} {
		original, err := os.Stat(r.path(name))
		require.NoError(t, err)
		r.write("draft", r.content(name))
		require.NoError(t, os.Chtimes(r.path("draft"), time.Time{}, original.ModTime()))
		r.rename(name, name+"-away")
		r.rename("draft", name)
	}
	r.remove("short.log-away")
	r.remove("long.log-away")
	require.Empty(t, r.read())
}

func TestUnreadLinesOnAMissingFileSystemAreNeitherLostNorCutShort(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Groups[0].Dir = r.path("mount")
	r.write("mount/a.log", "one\ntw")
	r.read()
	for s := range r.t.streams { // as if it were on another device than the mount point
		s.file.id.Device++
		r.t.files = map[fileID]*file{s.file.id: s.file}
	}
	r.rename("mount", "away")
	require.NoError(t, os.Mkdir(r.path("mount"), 0o700))
	for _, d := range []time.Duration{0, rotationTimeout, r.opts.IdleTimeout, keepMissing} {
		r.pass(d)
		require.Empty(t, r.read())
	}
	assert.Empty(t, r.losses())
	assert.Equal(t, []string{"no_matching_files", "unreachable_files"}, r.conditions())

	r.add("away/a.log", "o\n")
	r.rename("away/a.log", "mount/a.log")
	require.Equal(t, []string{"two"}, r.read())
	assert.Empty(t, r.conditions())
}

func TestAPositionIsForgottenInTheEnd(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\n")
	r.read()
	r.remove("a.log")
	for _, d := range []time.Duration{0, r.opts.IdleTimeout, keepDeleted} {
		r.pass(d)
		r.read()
	}
	r.stop()
	count, err := CountPositions(r.opts.PositionFile)
	require.NoError(t, err)
	assert.Zero(t, count)
}

func TestAFileDeletedWhileTheChannelIsFullIsRead(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Descriptors = fdbudget.New(3)
	for i := range 3 {
		r.write(fmt.Sprint(i, ".log"), fmt.Sprintln(i))
	}
	r.read()
	r.write("job.log", text(0, 100))
	r.look()
	r.remove("job.log")
	r.look()
	r.pass(time.Hour)
	r.look()
	require.Equal(t, numbered(0, 100), r.read())
	assert.Empty(t, r.losses())
}

func TestAFileDeletedWithNoDescriptorToSpareIsCounted(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Descriptors = fdbudget.New(1)
	r.write("busy.log", "one\n")
	r.look()
	r.write("job.log", text(0, 100))
	r.look()
	r.remove("job.log")
	assert.Equal(t, map[string]int64{lossDeleted: 1200}, r.losses())
	assert.Equal(t, map[string]int64{lossDeleted: 1200}, r.losses(), "once")
}

func TestATruncationCountsOnlyUnreadBytes(t *testing.T) {
	for content, want := range map[string]map[string]int64{"one\n": {}, "one\nhalf": {lossTruncated: 4}, "halfway": {lossTruncated: 7}} {
		r := newRig(t, narrow)
		r.write("app.log", content)
		r.read()
		r.write("app.log", "new\n")
		require.Equal(t, []string{"new"}, r.read())
		assert.Equal(t, want, r.losses())
	}
}

func TestLinesThatACopyLacksAreCounted(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", text(0, 210))
		r.look()
		pause()
		r.write("app.log.1", text(0, 200))
		r.write("app.log", "")
		require.Equal(r, numbered(0, 200), r.read())
		assert.Equal(r, map[string]int64{lossTruncated: 120}, r.losses())
	})
}

func TestAFileThatWentAwayDuringAStopIsCounted(t *testing.T) {
	for content, want := range map[string]map[string]int64{"one\n": {lossUnseen: 0}, "one\nhalf": {lossDeleted: 4}} {
		r := newRig(t, narrow)
		r.write("app.log", content)
		r.read()
		r.stop()
		r.remove("app.log")
		assert.Equal(t, want, r.losses())
	}
}

func TestAFileThatWasGoneBeforeItCouldBeOpenedIsCounted(t *testing.T) {
	r := newRig(t, narrow)
	r.open()
	for _, last := range []fsnotify.Op{fsnotify.Rename, fsnotify.Remove} {
		assert.Empty(t, r.losses())
		for _, op := range []fsnotify.Op{fsnotify.Create, fsnotify.Write, last} {
			r.t.handleEvent(fsnotify.Event{Name: r.path("job.log"), Op: op})
		}
	}
	assert.Contains(t, r.losses(), lossUnseen)
}

func TestACopyThatWasCompressedBeforeItCouldBeOpenedIsNoLoss(t *testing.T) {
	r := newRig(t, wide)
	r.write("app.log", "one\n")
	r.read()
	r.write("app.log.1.gz", gzipped("one\ntwo\n"))
	r.write("app.log", "")
	for _, op := range []fsnotify.Op{fsnotify.Create, fsnotify.Write, fsnotify.Remove} {
		r.t.handleEvent(fsnotify.Event{Name: r.path("app.log.1"), Op: op})
	}
	assert.Equal(t, []string{"two"}, r.read())
	assert.Empty(t, r.losses())
}

func TestAFileThatWentAwayDuringARestartOfTheSourceIsCounted(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "one\n")
	r.read()
	r.reload()
	r.add("app.log", "two\n")
	r.remove("app.log")
	assert.Contains(t, r.losses(), lossUnseen)
}

func TestAFileDeletedBeforeItWasIdentifiedIsCounted(t *testing.T) {
	r := newRig(t, wide)
	r.opts.Descriptors = fdbudget.New(1)
	r.write("busy.log", "one\n")
	r.look()
	r.write("job.log.gz", gzipped(text(0, 100)))
	r.t.scan()
	r.remove("job.log.gz")
	assert.Contains(t, r.losses(), lossUnseen)
}
