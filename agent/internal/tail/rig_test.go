package tail

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/fdbudget"
	"example.com/millrace/agent/internal/javaregex"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	wide   = `.*\.log.*`
	narrow = `.*\.log`
)

// A rig does the work of a follower's goroutines step by step, on a clock of its own,
// so that no test waits.
type rig struct {
	*testing.T
	dir      string
	opts     Options
	log      lockedBuffer
	clock    time.Time
	t        *Follower // nil while it is stopped
	previous *Follower // for the next start to resume from

	got     []Record
	paths   []string      // of each batch
	holding bool          // batches are not acknowledged at once
	held    []func(error) // their Done functions
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func newRig(t *testing.T, pattern string) *rig {
	t.Helper()
	// Files get their times from a coarser clock, and must be newer than the first start.
	r := &rig{T: t, dir: resolve(t.TempDir()), clock: time.Now().Add(-time.Second)}
	log := slog.New(slog.NewTextHandler(&r.log, nil))
	r.opts = Options{
		Groups: []Group{r.group("g", "", pattern)}, PositionFile: r.path("positions.json"),
		BatchSize: 100, MaxRecord: 1 << 20, ExportInterval: time.Hour, PollInterval: time.Hour, IdleTimeout: 10 * time.Minute,
		Descriptors: fdbudget.New(100), Goroutines: new(component.Goroutines), Health: component.NewHealth(log),
		Log: log, Failures: new(atomic.Int64),
	}
	t.Cleanup(r.kill)
	return r
}

func (r *rig) group(name, dir, pattern string) Group {
	re, err := javaregex.CompileWhole(pattern)
	require.NoError(r, err)
	return Group{Name: name, Dir: r.path(dir), Pattern: re}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) { r.put(name, text, os.O_TRUNC) }
func (r *rig) add(name, text string)   { r.put(name, text, os.O_APPEND) }

func (r *rig) put(name, text string, flag int) {
	require.NoError(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	f, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_CREATE|flag, 0o600)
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
func (r *rig) remove(name string)     { require.NoError(r, os.RemoveAll(r.path(name))) }

func (r *rig) link(name, target string) {
	require.NoError(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	require.NoError(r, os.Symlink(r.path(target), r.path(name)))
}

// compress does what gzip does to a file.
func (r *rig) compress(name string) {
	r.write(name+".gz", gzipped(r.content(name)))
	r.remove(name)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly) // the level is valid
	_, _ = w.Write([]byte(text))                           // a buffer cannot fail
	_ = w.Close()
	return packed.String()
}

func (r *rig) age(d time.Duration, names ...string) {
	for _, name := range names {
		require.NoError(r, os.Chtimes(r.path(name), time.Time{}, time.Now().Add(-d)))
	}
}

func (r *rig) id(name string) fileID {
	e, err := statEntry(r.path(name))
	require.NoError(r, err)
	return e.id
}

// open starts a follower that has no goroutines, and hears of no change.
func (r *rig) open() {
	if r.t != nil {
		return
	}
	r.t = newFollower(r.opts, watcher{})
	r.t.now = func() time.Time { return r.clock }
	require.NoError(r, r.t.restore(r.previous))
	r.previous = nil
}

// kill ends the process with no further save.
func (r *rig) kill() {
	if r.t == nil {
		return
	}
	require.NoError(r, r.t.release())
	r.exit(r.t)
	r.t = nil
}

// exit closes what a follower has left open for a successor.
func (r *rig) exit(t *Follower) {
	for f := range t.open {
		require.NoError(r, f.handle.Close())
	}
}

// stop ends the process in an orderly way.
func (r *rig) stop() {
	r.t.drainUnnamed(r.Context(), r.deliver)
	r.reload()
	r.exit(r.previous)
	r.previous = nil
}

// reload closes the follower, for the next to resume from.
func (r *rig) reload() {
	require.NoError(r, r.t.Close())
	r.t, r.previous = nil, r.t
}

func (r *rig) deliver(b Batch) error {
	r.got, r.paths = append(r.got, b.Records...), append(r.paths, b.Path)
	if r.holding {
		r.held = append(r.held, b.Done)
	} else {
		b.Done(nil)
	}
	return nil
}

// turn gives the next stream its turn, and reports whether there was one.
func (r *rig) turn() bool {
	s := r.t.nextInQueue()
	if s == nil {
		return false
	}
	_, err := r.t.turn(r.Context(), s, r.deliver, false)
	require.NoError(r, err)
	return true
}

// look starts the follower if need be, and has it do all but read, as with a full channel.
func (r *rig) look() {
	r.open()
	for again := true; again; {
		r.t.scan()
		again = r.t.stale
		for r.t.inspectNext(r.Context()) {
			again = true
		}
	}
	r.t.collectAcks()
	r.t.tick(true)
}

// read returns all that the follower has to deliver now.
func (r *rig) read() []string {
	for before := -1; before < len(r.got); {
		before = len(r.got)
		r.look()
		for more := true; more; {
			more = r.turn()
		}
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

func (r *rig) pass(d time.Duration) { r.clock = r.clock.Add(d) }

// losses returns the bytes lost for each reason, once rotations have had time to finish.
func (r *rig) losses() map[string]int64 {
	r.look()
	r.pass(rotationTimeout)
	r.look()
	lost := map[string]int64{}
	for _, loss := range r.opts.Health.Losses() {
		lost[loss.Reason] = loss.Bytes
	}
	return lost
}

func (r *rig) conditions() (kinds []string) {
	for _, c := range r.opts.Health.Conditions() {
		kinds = append(kinds, c.Kind)
	}
	return kinds
}

func numbered(from, to int) (lines []string) {
	for n := from; n < to; n++ {
		lines = append(lines, fmt.Sprintf("line %06d", n))
	}
	return lines
}

func text(from, to int) string { return strings.Join(numbered(from, to), "\n") + "\n" }

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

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
