package tail

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/javaregex"
)

func (r *rig) joinIndentedLines() {
	pattern, err := javaregex.Compile(`^\t`)
	require.NoError(r, err)
	r.opts.Multiline = Multiline{Pattern: pattern, Timeout: time.Second}
}

// readAll also waits for the last record.
func (r *rig) readAll() []string {
	got := r.read()
	r.pass(r.opts.Multiline.Timeout)
	return append(got, r.read()...)
}

func TestARecordSurvivesARotationInItsMiddle(t *testing.T) {
	for name, rotate := range map[string]func(r *rig){
		"renamed":    func(r *rig) { r.rename("app.log", "app.log.1") },
		"copied":     func(r *rig) { r.write("app.log.1", r.content("app.log")) },
		"compressed": func(r *rig) { r.rename("app.log", "app.log.1"); r.compress("app.log.1") },
	} {
		t.Run(name, func(t *testing.T) {
			rotations(t, func(r *rig, pause func()) {
				r.joinIndentedLines()
				r.write("app.log", "fine\nboom\n")
				require.Equal(r, []string{"fine"}, r.read())
				pause()
				r.add("app.log", "\tat a\n")
				rotate(r)
				r.write("app.log", "\tat b\n")
				require.Empty(r, r.read())
				pause()
				r.add("app.log", "\tat c\nnext\n")
				require.Equal(r, []string{"boom\n\tat a\n\tat b\n\tat c", "next"}, r.readAll())
				r.stop()
				require.Empty(r, r.readAll())
			})
		})
	}
}

func TestARecordIsJoinedAcrossARotationBehindABacklog(t *testing.T) {
	r := newRig(t, narrow)
	r.joinIndentedLines()
	r.write("app.log", text(0, 30000)+"boom\n")
	r.look()
	r.rename("app.log", "app.log.1")
	r.write("app.log", "\tat a\n")
	r.look()
	r.pass(time.Hour)
	require.Equal(t, append(numbered(0, 30000), "boom\n\tat a"), r.readAll())
}

func TestGenerationsThatShareNoRecordAreNotJoined(t *testing.T) {
	for _, tc := range []struct{ old, new string }{{"one\n", "two\n"}, {"one", "\ttwo\n"}} {
		r := newRig(t, narrow)
		r.joinIndentedLines()
		r.write("app.log", tc.old)
		r.read()
		r.rename("app.log", "app.log.1")
		r.write("app.log", tc.new)
		got := r.read()
		r.pass(rotationTimeout)
		require.ElementsMatch(t, []string{"one", strings.TrimSuffix(tc.new, "\n")}, append(got, r.readAll()...))
	}
}

func TestARecordDoesNotWaitForAGenerationThatIsLost(t *testing.T) {
	r := newRig(t, narrow)
	r.joinIndentedLines()
	r.write("app.log", "boom\n")
	r.read()
	r.write("app.log", "\tat a\n")
	require.Contains(t, r.losses(), lossTruncated)
	require.Equal(t, []string{"\tat a"}, r.readAll())
}

func TestARecordDoesNotWaitForALaterGenerationThatIsLost(t *testing.T) {
	r := newRig(t, narrow)
	r.joinIndentedLines()
	r.write("app.log", "boom\n")
	r.read()
	r.rename("app.log", "app.log.1")
	r.write("app.log", "\tat a\n")
	r.look()
	r.write("app.log", "")
	require.Contains(t, r.losses(), lossTruncated)
	require.Equal(t, []string{"boom"}, r.readAll())
}

func TestALiveFileDoesNotWaitForAnUnreadableRotation(t *testing.T) {
	r := newRig(t, narrow)
	r.joinIndentedLines()
	r.write("app.log", "boom\n")
	r.read()
	r.rename("app.log", "app.log.1")
	r.write("app.log", "\tat a\nnext\n")
	r.look()
	// Permissions do not stop root, so each read is made to fail with a write-only descriptor.
	for range 10 {
		rotated := r.t.byPath[r.path("app.log.1")]
		r.t.closeFile(rotated)
		var err error
		rotated.handle, err = os.OpenFile(rotated.path, os.O_WRONLY, 0)
		require.NoError(t, err)
		r.t.open.add(rotated)
		r.t.enqueueWaiting()
		r.turn()
	}
	require.Equal(t, []string{"\tat a"}, r.take())
	require.ElementsMatch(t, []string{"boom", "next"}, r.readAll())
}
