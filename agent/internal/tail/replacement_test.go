package tail

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// report returns lines whose middle one is in none of a fingerprint's samples.
func report(middle string, end int) string { return text(0, 900) + middle + "\n" + text(900, end) }

func TestAReplacementWithAnotherMiddleIsReadWhole(t *testing.T) {
	for name, end := range map[string]int{"same size": 2000, "longer": 2100, "shorter": 1900} {
		t.Run(name, func(t *testing.T) {
			rotations(t, func(r *rig, pause func()) {
				r.write("app.log", report("day 1", 2000))
				r.read()
				pause()
				r.write("draft", report("day 2", end))
				r.age(time.Second, "draft")
				r.rename("draft", "app.log")
				require.Len(r, r.read(), end+1)
			})
		})
	}
}

func TestAReplacedFileWithAnotherUnreadMiddleIsFinished(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", report("day 1", 2000))
	r.look()
	r.write("draft", report("day 2", 2100))
	r.rename("draft", "app.log")
	require.Subset(t, r.read(), []string{"day 1", "day 2"})
}

func TestAFileThatIsDeletedAndWrittenAgainIsReadAgain(t *testing.T) {
	for name, firstPart := range map[string]int{"at once": 200, "in parts": 100} {
		t.Run(name, func(t *testing.T) {
			rotations(t, func(r *rig, pause func()) {
				r.write("app.log", text(0, 200))
				r.age(time.Second, "app.log")
				r.read()
				pause()
				r.write("draft", text(0, firstPart))
				r.remove("app.log")
				r.rename("draft", "app.log")
				require.Equal(r, numbered(0, firstPart), r.read())
			})
		})
	}
}

func TestAReusedInodeIsAnotherFile(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "done\n")
	r.age(time.Second, "app.log")
	r.read()
	r.reload()
	for s := range r.previous.streams {
		if s.created == 0 {
			t.Skip("the file system has no creation times")
		}
		s.created-- // as if the stream had been in an earlier file with this inode
	}
	r.age(0, "app.log")
	require.Equal(t, []string{"done"}, r.read())
}

func TestAFileRewrittenInPlaceDuringAStopIsReadAgainOnlyIfItDiffers(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", report("day 1", 2000))
	r.age(time.Hour, "app.log")
	r.read()
	r.stop()
	r.age(time.Minute, "app.log")
	require.Empty(t, r.read())
	r.stop()
	r.write("app.log", report("day 2", 2000))
	require.Contains(t, r.read(), "day 2")
}

func TestAShorterCopyThatTheWriterOvertookIsNotReadAgain(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", text(0, 200))
	r.write("draft", text(0, 200))
	r.age(time.Second, "draft")
	r.add("app.log", "late\n")
	r.read()
	r.rename("draft", "app.log")
	require.Empty(t, r.read())
}

func TestAnInodeThatIsReusedWhileItsFileIsClosedIsAnotherFile(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "done\n")
	r.age(time.Second, "app.log")
	r.read()
	f := r.t.byPath[r.path("app.log")]
	if f.created == 0 {
		t.Skip("the file system has no creation times")
	}
	f.created-- // as if it had been an earlier file with this inode
	r.age(0, "app.log")
	require.Equal(t, []string{"done"}, r.read())
}

func TestAQuietFileRewrittenInPlaceIsReadAgainOnlyIfItDiffers(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", report("day 1", 2000))
	r.age(time.Hour, "app.log")
	r.read()
	r.age(time.Minute, "app.log")
	require.Empty(t, r.read())
	r.write("app.log", report("day 2", 2000))
	require.Contains(t, r.read(), "day 2")
}
