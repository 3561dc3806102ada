package tail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/internal/javaregex"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig steps a follower by hand, so that no test waits.
type rig struct {
	*testing.T
	dir  string
	opts Options
	log  bytes.Buffer
	t    *Follower
	got  []Record
}

const (
	wide   = `.*\.log.*`
	narrow = `.*\.log`
)

func newRig(t *testing.T, pattern string) *rig {
	t.Helper()
	re, err := javaregex.CompileWhole(pattern)
	require.NoError(t, err)
	r := &rig{T: t, dir: t.TempDir()}
	r.opts = Options{
		Groups: []Group{{"g", r.dir, re}}, PositionFile: r.path("positions.json"),
		BatchSize: 100, MaxRecord: 1 << 20, SaveInterval: time.Hour, PollInterval: time.Hour, IdleTimeout: time.Hour,
		Log: slog.New(slog.NewTextHandler(&r.log, nil)), Failures: new(atomic.Int64),
	}
	t.Cleanup(r.kill)
	return r
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	require.NoError(r, os.WriteFile(r.path(name), []byte(text), 0o600))
}

func (r *rig) add(name, text string) {
	f, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(r, err)
	_, err = f.WriteString(text)
	require.NoError(r, errors.Join(err, f.Close()))
}

func (r *rig) content(name string) string {
	data, err := os.ReadFile(r.path(name))
	require.NoError(r, err)
	return string(data)
}

func (r *rig) rename(from, to string) { require.NoError(r, os.Rename(r.path(from), r.path(to))) }
func (r *rig) remove(name string)     { require.NoError(r, os.Remove(r.path(name))) }

func (r *rig) id(name string) fileID {
	s, err := sight(r.path(name))
	require.NoError(r, err)
	return s.id
}

func (r *rig) open() {
	if r.t == nil {
		var err error
		r.t, err = Open(r.opts)
		require.NoError(r, err)
	}
}

func (r *rig) kill() {
	if r.t != nil {
		require.NoError(r, r.t.Close())
		r.t = nil
	}
}

func (r *rig) stop() {
	ctx, cancel := context.WithCancel(r.Context())
	cancel()
	require.NoError(r, r.t.Run(ctx, r.deliver))
	r.kill()
}

func (r *rig) deliver(b Batch) error {
	r.got = append(r.got, b.Records...)
	return nil
}

func (r *rig) turn() {
	require.NoError(r, r.t.serve(r.deliver))
}

// read starts the follower if need be, and returns all that it has to deliver.
func (r *rig) read() []string {
	r.open()
	r.t.revisit(time.Now())
	r.t.scan()
	for len(r.t.queue) > 0 {
		r.turn()
	}
	return r.take()
}

func (r *rig) take() (bodies []string) {
	for _, record := range r.got {
		bodies = append(bodies, string(record.Body))
	}
	r.got = nil
	return bodies
}

// pass makes it seem that d has gone by since anything happened.
func (r *rig) pass(d time.Duration) {
	for _, f := range r.t.files {
		for _, at := range []*time.Time{&f.active, &f.lost, &f.held} {
			if !at.IsZero() {
				*at = at.Add(-d)
			}
		}
	}
}

func numbered(from, to int) (lines []string) {
	for n := from; n < to; n++ {
		lines = append(lines, fmt.Sprintf("line %06d", n))
	}
	return lines
}

func text(from, to int) string { return strings.Join(numbered(from, to), "\n") + "\n" }

// rotations runs test with rotated names in and out of the pattern. It calls
// pause where the follower may be stopped.
func rotations(t *testing.T, test func(r *rig, pause func())) {
	t.Helper()
	for _, pattern := range []string{wide, narrow} {
		t.Run("running "+pattern, func(t *testing.T) { test(newRig(t, pattern), func() {}) })
		t.Run("stopped "+pattern, func(t *testing.T) {
			r := newRig(t, pattern)
			test(r, r.stop)
		})
	}
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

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
		assert.Empty(r, r.t.handles)
		assert.Len(r, r.t.files, 1)
	})
}

func TestACopyTakesOverFromATruncatedFile(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", text(0, 200))
		r.read()
		pause()
		r.write("app.log.1", text(0, 210))
		r.write("app.log", text(210, 900))
		require.Equal(r, numbered(200, 900), sorted(r.read()))
	})
}

func TestACopyThatWasOvertakenIsNotRead(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", text(0, 200))
		r.read()
		r.write("app.log.1", text(0, 200))
		r.add("app.log", text(200, 210))
		require.Equal(r, numbered(200, 210), r.read())
		pause()
		r.write("app.log", "new\n")
		require.Equal(r, []string{"new"}, r.read())
	})
}

func TestALookalikeIsReadOnceNoTruncationFollows(t *testing.T) {
	r := newRig(t, wide)
	r.write("app.log", "same\n")
	r.read()
	r.write("app.log.b", "same\n")
	r.write("other.log", "same\n")
	require.Len(t, r.read(), 1)
	r.pass(longestCopy)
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
func TestNewContentUnderAnOldInodeIsReadFromTheTop(t *testing.T) {
	for _, banner := range []string{"", strings.Repeat("#", 2*sample) + "\n"} {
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
		r.pass(settle)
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
		r.pass(settle)
		require.Empty(r, r.read())
		r.add("new.log", "o\nthr")
		require.Equal(r, []string{"two"}, r.read())
		r.write("app.log", "")
		require.Empty(r, r.read())
		r.pass(settle)
		require.Equal(r, []string{"thr"}, r.read())
	})
}

func TestATruncationWarnsOnlyOfUnreadBytes(t *testing.T) {
	for content, warning := range map[string]string{"one\n": "", "one\nhalf": "bytes=4", "halfway": "bytes=7"} {
		rotations(t, func(r *rig, pause func()) {
			r.write("app.log", content)
			r.read()
			pause()
			r.write("app.log", "new\n")
			require.Equal(r, []string{"new"}, r.read())
			assert.Equal(r, warning != "", strings.Contains(r.log.String(), "WARN"))
			assert.Contains(r, r.log.String(), warning)
		})
	}
}

func TestAStartWarnsOfAFileThatWentAway(t *testing.T) {
	for content, warning := range map[string]string{"one\n": "during the stop", "one\nhalf": "bytes=4"} {
		r := newRig(t, narrow)
		r.write("app.log", content)
		r.read()
		r.stop()
		r.remove("app.log")
		r.read()
		r.pass(settle)
		r.read()
		assert.Contains(t, r.log.String(), warning)
	}
}

func TestAWideEncodingIsWarnedOfOnce(t *testing.T) {
	for _, bom := range []string{"\xFF\xFE", "\xFE\xFF"} {
		r := newRig(t, narrow)
		for _, part := range []string{bom, "a\x00\n\x00", "b\x00\n\x00"} {
			r.add("app.log", part)
			r.read()
		}
		assert.Equal(t, 1, strings.Count(r.log.String(), "UTF-16"))
	}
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

func TestALongLineIsSplitAndHoldsNothingUp(t *testing.T) {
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
	for len(r.t.queue) > 0 {
		r.turn()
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

func TestABusyFileTakesTurns(t *testing.T) {
	for _, batches := range []int{0, 2} {
		r := newRig(t, narrow)
		r.opts.BatchesPerTurn = batches
		r.write("a.log", text(0, 30000))
		r.write("b.log", "quiet\n")
		r.open()
		r.turn()
		r.turn()
		got := r.take()
		assert.Contains(t, got, "quiet")
		assert.Len(t, got, 1+map[int]int{0: 21800, 2: 200}[batches])
	}
}

func TestManyFilesNeedFewDescriptors(t *testing.T) {
	r := newRig(t, narrow)
	for round := range 2 {
		for i := range 2 * maxHandles {
			r.add(fmt.Sprint(i, ".log"), fmt.Sprintln(round, i))
		}
		require.Len(t, r.read(), 2*maxHandles)
		require.Len(t, r.t.handles, maxHandles)
	}
}

func TestWhatCannotBeReadHoldsNothingUp(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Groups = append(r.opts.Groups, Group{"later", r.path("later"), r.opts.Groups[0].Pattern})
	require.NoError(t, os.Symlink("a.log", r.path("a.log")))
	require.NoError(t, os.Mkdir(r.path("b.log"), 0o700))
	r.write("c.log", "fine\n")
	require.Equal(t, []string{"fine"}, r.read())
	assert.Contains(t, r.log.String(), "a.log")
	assert.Positive(t, r.opts.Failures.Load())

	require.NoError(t, os.Mkdir(r.path("later"), 0o700))
	r.write("later/d.log", "found\n")
	require.Equal(t, []string{"found"}, r.read())
}

func TestALinkToAFollowedFileRepeatsNothing(t *testing.T) {
	r := newRig(t, ".*") // nor are the position files read
	r.write("a.log", "one\n")
	require.NoError(t, os.Link(r.path("a.log"), r.path("b.log")))
	require.Equal(t, []string{"one"}, r.read())
}

func TestPaddingIsNotText(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", byteOrderMark+"one\r\n")
	require.Equal(t, []string{"one"}, r.read())
	r.write("a.log", strings.Repeat("\x00", 2*readSize+1)+"two\n\x00three\n")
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

// The poll is an hour away, so only notifications or glances can find these.
func TestChangesAreNoticedBetweenPolls(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "0\n")
	target := filepath.Join(t.TempDir(), "target")
	require.NoError(t, os.WriteFile(target, nil, 0o600))
	require.NoError(t, os.Symlink(target, r.path("link.log")))
	r.open()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	steps := []func(){
		func() { r.add("a.log", "1\n") },
		func() { r.add("new.log", "2\n") },
		func() { r.add("link.log", "3\n") },
		func() { r.rename("a.log", "a.old"); r.add("a.old", "4\n") },
		cancel,
	}
	require.NoError(t, r.t.Run(ctx, func(b Batch) error {
		steps[len(r.got)]()
		return r.deliver(b)
	}))
	assert.Equal(t, []string{"0", "1", "2", "3", "4"}, r.take())
}
