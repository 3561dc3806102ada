package tail

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCopyOfAFileThatWasEmptyAtTheStopIsRead(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log.2", "old\n")
	r.write("app.log", "")
	r.age(time.Hour, "app.log.2", "app.log")
	r.open()
	r.stop()
	r.write("app.log.1", "copied\n")
	r.write("app-2.log.new", "another program's\n")
	r.write("app.log", "new\n")
	require.Equal(t, []string{"copied", "new"}, sorted(r.read()))
}

func TestAFileThatCameAndWentUnseenIsRead(t *testing.T) {
	for name, rotate := range map[string]func(r *rig, to string){
		"renamed": func(r *rig, to string) { r.rename("app.log", to) },
		"copied":  func(r *rig, to string) { r.write(to, r.content("app.log")) },
	} {
		t.Run(name, func(t *testing.T) {
			rotations(t, func(r *rig, pause func()) {
				r.write("app.log", text(0, 10))
				r.open()
				r.read()
				pause()
				rotate(r, "app.log-20260101")
				r.write("app.log", text(10, 20))
				rotate(r, "app.log-20260102")
				r.write("app.log", text(20, 30))
				require.Equal(r, numbered(10, 30), sorted(r.read()))
			})
		})
	}
}

func TestAnIdleRotationIsNotReadAgain(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "one\n")
	r.open()
	r.rename("app.log", "app.log.1")
	r.write("app.log", "")
	r.age(time.Second, "app.log")
	r.add("app.log.1", "late\n")
	require.Equal(t, []string{"one", "late"}, r.read())
	r.pass(r.opts.IdleTimeout)
	require.Empty(t, r.read())
	require.Empty(t, r.t.open)
	r.stop()
	r.add("app.log", "two\n")
	require.Equal(t, []string{"two"}, r.read())
}

func TestANumberedNeighbourIsLeftAloneWithoutARotation(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.opts.Groups[0] = r.group("g", "", narrow)
		r.write("app.log", "one\n")
		r.age(time.Hour, "app.log")
		r.open()
		r.read()
		pause()
		r.write("app.log.1", "not wanted\n")
		r.add("app.log", "two\n")
		require.Equal(r, []string{"two"}, r.read())
	})
}

func TestALongerCopyThatReplacesAFileGoesOnFromItsPosition(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", text(0, 200))
		r.read()
		for end := 300; end < 600; end += 100 {
			pause()
			r.add("app.log", text(end-100, end-50)+"line")
			r.write("draft", text(0, end))
			r.rename("draft", "app.log")
			require.Equal(r, numbered(end-100, end), r.read())
		}
		r.pass(r.opts.IdleTimeout)
		require.Empty(r, r.read())
		assert.Empty(r, r.losses())
	})
}

func TestAReplacementThatSharesOnlyABannerIsReadFromTheBeginning(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", "banner\n")
		r.read()
		pause()
		r.write("draft", "banner\none\n")
		r.rename("draft", "app.log")
		require.Equal(r, []string{"banner", "one"}, r.read())
	})
}

func TestACopyThatHasOnlyJustBegunIsNotRead(t *testing.T) {
	r := newRig(t, wide)
	r.write("app.log", text(0, 200))
	r.read()
	r.write("app.log.1", text(0, 10))
	require.Empty(t, r.read())
	r.add("app.log.1", text(10, 210))
	r.write("app.log", "")
	require.Equal(t, numbered(200, 210), r.read())
}

func TestACopyIsKnownAfterItsOriginalIsRenamed(t *testing.T) {
	r := newRig(t, wide)
	r.write("app.log", text(0, 200))
	r.read()
	r.write("app.log.2", text(0, 200))
	r.age(time.Second, "app.log.2")
	r.write("app.log", "new\n")
	r.rename("app.log", "app.log.1")
	r.write("app.log", "")
	require.Equal(t, []string{"new"}, r.read())
}

// A rename stands in for the reuse of the inode.
func TestALogWithTheInodeOfAnotherIsLive(t *testing.T) {
	r := newRig(t, wide)
	r.write("other.log", "")
	r.read()
	r.stop()
	r.rename("other.log", "app.log")
	r.write("other.log", "")
	r.add("app.log", text(0, 200)+"half")
	require.Len(t, r.read(), 200)
	r.pass(rotationTimeout)
	require.Empty(t, r.read(), "its unfinished line waits")
	r.write("app.log.1", r.content("app.log"))
	require.Empty(t, r.read(), "and its copy is no new file")
}

func TestACopyInAnotherDirectoryGoesOnFromThePosition(t *testing.T) {
	r := newRig(t, wide)
	r.opts.Groups[0].Dir = r.path("**")
	r.write("app.log", text(0, 200))
	r.read()
	r.write("old/app.log.1", text(0, 210))
	r.write("app.log", "")
	require.Equal(t, numbered(200, 210), r.read())
}

func TestAWriterThatKeepsAReplacedFileOpenIsFollowed(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", text(0, 200))
	writer, err := os.OpenFile(r.path("app.log"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer writer.Close()
	r.read()
	r.write("draft", text(0, 201))
	r.rename("draft", "app.log")
	require.Equal(t, numbered(200, 201), r.read())
	_, err = writer.WriteString("late\n")
	require.NoError(t, err)
	require.Equal(t, []string{"late"}, r.read())
}

func TestTheSameTextInALaterFileIsReadAgain(t *testing.T) {
	r := newRig(t, narrow)
	for range 2 {
		r.write("report.log", text(0, 200))
		require.Equal(t, numbered(0, 200), r.read())
		r.remove("report.log")
		r.read()
		r.pass(copyTimeout)
	}
}

func TestAGenerationWithADateBeforeItsExtensionIsRead(t *testing.T) {
	r := newRig(t, `app\.log`)
	r.write("app.log", "one\n")
	r.read()
	r.stop()
	r.rename("app.log", "app-2027-01-02-1.log")
	r.write("app-2027-01-02-2.log.gz", gzipped("two\n"))
	r.write("app-2.log", "another instance's\n")
	r.write("app.log", "three\n")
	require.ElementsMatch(t, []string{"two", "three"}, r.read())
}

func TestTheCopyOfAFileThatCameAfterTheListingIsNotRead(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "one\n")
	r.read()
	r.rename("app.log", "app.log.1")
	l := r.t.listAndWatch()
	r.rename("app.log.1", "app.log.2")
	r.write("app.log", "two\n")
	r.write("app.log.1", "two\n")
	r.t.reconcile(l)
	r.t.identify()
	require.Equal(t, []string{"two"}, r.read())
}

// Log4j's MemoryMappedFile appender writes like this, and NFS can show the same for a moment.
func TestZerosAtTheEndOfAFileMayBeOverwritten(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", strings.Repeat("\x00", len(text(0, 20000))))
		writer, err := os.OpenFile(r.path("app.log"), os.O_WRONLY, 0)
		require.NoError(r, err)
		defer writer.Close()
		require.Empty(r, r.read())
		from := 0
		for _, to := range []int{1, 200, 19999, 20100} {
			pause()
			_, err = writer.WriteString(text(from, to))
			require.NoError(r, err)
			require.NoError(r, os.Chtimes(r.path("app.log"), time.Time{}, time.Unix(1e9, 0))) // a mapped write need not change it
			require.Equal(r, numbered(from, to), r.read())
			from = to
		}
		assert.Empty(r, r.losses())
	})
}

func TestZerosAtTheEndLeaveTheLastLineOfUTF16Whole(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "\xff\xfea\x00\n\x00"+strings.Repeat("\x00", 100))
	require.Equal(t, []string{"a"}, r.read())
}

// The samples of a fingerprint end at powers of two, so they cannot tell these files apart.
func TestAShortGenerationThatStartsLikeTheLastIsNoCopyOfIt(t *testing.T) {
	for name, test := range map[string]struct {
		banner int
		retire func(r *rig)
		age    time.Duration
	}{
		"the last is compressed": {130, func(r *rig) { r.compress("app.log.2") }, 0},
		"the last is deleted":    {1030, func(r *rig) { r.remove("app.log.2") }, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			r, banner := newRig(t, narrow), strings.Repeat("x", test.banner)
			r.write("app.log", banner+" first\n"+text(0, 5))
			r.age(test.age, "app.log")
			r.read()
			r.stop()
			r.rename("app.log", "app.log.2")
			r.write("app.log.1", banner+" second\n")
			r.write("app.log", "third\n")
			test.retire(r)
			require.Equal(t, []string{"third", banner + " second"}, sorted(r.read()))
		})
	}
}
