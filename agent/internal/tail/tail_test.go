package tail

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/javaregex"
)

func TestARenamedFileIsFinishedAndNotReadAgain(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", text(0, 1000))
		require.Equal(r, numbered(0, 1000), r.read())
		pause()
		r.rename("app.log", "app.log.1")
		r.add("app.log.1", text(1000, 1010))
		r.write("app.log", text(1010, 1510))
		require.Equal(r, numbered(1000, 1510), sorted(r.read()))
		pause()
		r.add("app.log.1", "late\n")
		require.Equal(r, []string{"late"}, r.read())

		r.remove("app.log.1")
		require.Empty(r, r.read())
		r.pass(r.opts.IdleTimeout)
		require.Empty(r, r.read())
		assert.Empty(r, r.t.open)
		assert.Len(r, r.t.files, 1)
	})
}

func TestTheCopyOfATruncatedFileIsReadFromThePosition(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", text(0, 200))
		r.read()
		pause()
		r.write("app.log.1", text(0, 210))
		r.write("app.log", text(210, 900))
		require.Equal(r, numbered(200, 900), sorted(r.read()))
	})
}

// The writer adds lines between the copy and the truncation, and they are read.
func TestACopyThatWasOvertakenIsNotRead(t *testing.T) {
	for name, lines := range map[string]struct{ copied, written int }{"short": {10, 12}, "long": {200, 210}} {
		t.Run(name, func(t *testing.T) {
			rotations(t, func(r *rig, pause func()) {
				r.write("app.log", text(0, lines.copied))
				r.read()
				r.write("app.log.1", text(0, lines.copied))
				r.add("app.log", text(lines.copied, lines.written))
				require.Equal(r, numbered(lines.copied, lines.written), r.read())
				pause()
				r.write("app.log", "new\n")
				require.Equal(r, []string{"new"}, r.read())
			})
		})
	}
}

func TestALookalikeIsReadOnceNoTruncationFollows(t *testing.T) {
	r := newRig(t, wide)
	r.write("app.log", "same\n")
	r.read()
	r.write("app.log.b", "same\n")
	r.write("other.log", "same\n")
	require.Len(t, r.read(), 1)
	r.pass(copyTimeout)
	require.Len(t, r.read(), 1)
}

func TestASuccessorWithTheSameBannerIsNotHeld(t *testing.T) {
	r := newRig(t, wide)
	r.write("app.log", "banner\n")
	r.read()
	r.rename("app.log", "app.log.1")
	r.write("app.log", "banner\none\n")
	require.Equal(t, []string{"banner", "one"}, r.read())
}

func TestAStopSendsNothingOfACopyThatIsOutOfSight(t *testing.T) {
	r := newRig(t, wide)
	r.write("app.log", "one\n")
	r.read()
	r.write("app.log.1", "one\n")
	require.Empty(t, r.read())
	r.remove("app.log.1")
	r.stop()
	require.Empty(t, r.take())
}

// Writing over a file stands in for the reuse of its inode, which a test cannot force.
func TestNewContentUnderAnOldInodeIsReadFromTheBeginning(t *testing.T) {
	for _, banner := range []string{"", strings.Repeat("#", 2*sampleSize) + "\n"} {
		rotations(t, func(r *rig, pause func()) {
			r.write("app.log", banner+text(0, 400))
			r.read()
			pause()
			r.write("app.log", banner+text(1000, 1700))
			require.Equal(r, strings.Fields(banner+text(1000, 1700)), strings.Fields(strings.Join(r.read(), "\n")))
		})
	}
}

func TestAnUnrelatedFileWithAnOldInodeIsLeftAlone(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "one\n")
	r.read()
	r.stop()
	r.rename("app.log", "secrets")
	r.write("secrets", "not a log\n")
	require.Empty(t, r.read())
}

func TestAnUnfinishedLineWaitsUntilItsFileIsRotated(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", "one\ntw")
		require.Equal(r, []string{"one"}, r.read())
		r.pass(r.opts.IdleTimeout)
		require.Empty(r, r.read())
		pause()
		r.add("app.log", "o\nthr")
		r.rename("app.log", "app.log.1")
		r.write("app.log", "")
		require.Equal(r, []string{"two"}, r.read())
		r.pass(rotationTimeout)
		require.Equal(r, []string{"thr"}, r.read())
	})
}

func TestARenamedFileIsLiveUntilAnotherTakesItsName(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", "one\ntw")
		r.read()
		for _, names := range [][2]string{{"app.log", "app.old"}, {"app.old", "app.log"}, {"app.log", "new.log"}} {
			r.rename(names[0], names[1])
			require.Empty(r, r.read())
		}
		pause()
		require.Empty(r, r.read())
		r.pass(rotationTimeout)
		require.Empty(r, r.read())
		r.add("new.log", "o\nthr")
		require.Equal(r, []string{"two"}, r.read())
		r.write("app.log", "")
		require.Empty(r, r.read())
		r.pass(rotationTimeout)
		require.Equal(r, []string{"thr"}, r.read())
	})
}

func TestAStopFinishesADeletedFile(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "one\n")
	r.read()
	r.add("app.log", "two\nthree")
	r.remove("app.log")
	r.stop()
	assert.Equal(t, []string{"two", "three"}, r.take())
	assert.Equal(t, "[]", r.content("positions.json"))
}

func TestALongLineIsSplitAndBlocksNoOtherFile(t *testing.T) {
	r := newRig(t, narrow)
	long := strings.Repeat("€", r.opts.MaxRecord+1)
	r.write("a.log", "first\n"+long+"\nlast\n")
	r.write("b.log", "beside\n")
	r.open()
	for range 3 {
		r.turn()
	}
	require.True(t, slices.ContainsFunc(r.got, func(r Record) bool { return string(r.Body) == "beside" }))
	r.stop()
	r.open()
	for more := true; more; {
		more = r.turn()
	}
	var joined []byte
	var pieces []int
	var whole []string
	for _, record := range r.got {
		if record.Piece == 0 {
			whole = append(whole, string(record.Body))
			continue
		}
		require.LessOrEqual(t, len(record.Body), r.opts.MaxRecord)
		require.Zero(t, len(record.Body)%len("€"))
		joined, pieces = append(joined, record.Body...), append(pieces, record.Piece)
	}
	assert.Equal(t, checksum([]byte(long)), checksum(joined))
	assert.Equal(t, []int{1, 2, 3, 4}, pieces)
	assert.ElementsMatch(t, []string{"first", "beside", "last"}, whole)
}

func TestAnUnreadableFileBlocksNoOtherFile(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Groups = append(r.opts.Groups, Group{Name: "later", Dir: r.path("later"), Pattern: r.opts.Groups[0].Pattern})
	require.NoError(t, os.Symlink("a.log", r.path("a.log")))
	require.NoError(t, os.Mkdir(r.path("b.log"), 0o700))
	r.write("c.log", "fine\n")
	require.Equal(t, []string{"fine"}, r.read())
	assert.Contains(t, r.log.String(), "a.log")
	assert.ElementsMatch(t, []string{"unreadable_files", "directory_unreadable"}, r.conditions())
	assert.Positive(t, r.opts.Failures.Load())

	require.NoError(t, os.Mkdir(r.path("later"), 0o700))
	r.write("later/d.log", "found\n")
	r.remove("a.log")
	require.Equal(t, []string{"found"}, r.read())
	assert.Empty(t, r.conditions())
}

func TestALinkToAFollowedFileRepeatsNothing(t *testing.T) {
	r := newRig(t, ".*") // nor are the position files read
	r.write("a.log", "one\n")
	require.NoError(t, os.Link(r.path("a.log"), r.path("b.log")))
	require.Equal(t, []string{"one"}, r.read())
}

func TestPaddingIsNotText(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "\uFEFF"+"one\r\n")
	require.Equal(t, []string{"one"}, r.read())
	r.write("a.log", strings.Repeat("\x00", 2*turnBytes+1)+"two\n\x00three\n")
	require.Equal(t, []string{"two", "\x00three"}, r.read())
}

func TestTheLastRecordWaitsForMoreLines(t *testing.T) {
	r := newRig(t, narrow)
	pattern, err := javaregex.Compile(`^\d`)
	require.NoError(t, err)
	r.opts.Multiline = Multiline{Pattern: pattern, Starts: true, Timeout: time.Minute}
	r.write("a.log", "1 fine\n2 boom\r\n\tat a\n")
	require.Equal(t, []string{"1 fine"}, r.read())
	r.stop()
	r.add("a.log", "Caused by: b\n")
	require.Empty(t, r.read())
	r.pass(time.Minute)
	require.Equal(t, []string{"2 boom\n\tat a\nCaused by: b"}, r.read())
}
