package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/testlog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a spool directory, and what has been read from it.
type rig struct {
	Config
	t         *testing.T
	spool     *Spool
	closed    *Spool // the last one
	reloads   bool   // whether a spool resumes from the one before
	holdsAcks bool
	acks      []func(error) // those held
	prepare   func(*Spool)
	log       testlog.Buffer
	events    []event.Event
	onPut     func() error
	clock     int64 // of the last write, long ago
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, clock: 1e8}
	r.Config = Config{
		Dir: t.TempDir(), TrackerDir: DefaultTrackerDir, Reader: "r1", Suffix: DefaultSuffix, Order: Oldest,
		SettleTime: DefaultSettleTime, Format: Lines{MaxSize: 1 << 20}, BatchSize: 1, Log: slog.New(slog.NewTextHandler(&r.log, nil)),
	}
	r.Health, r.Goroutines, r.DeleteDelay = component.NewHealth(r.Log), new(component.Goroutines), DefaultDeleteDelay
	r.Failures = new(atomic.Int64)
	t.Cleanup(r.close)
	return r
}

func (r *rig) path(name string) string { return filepath.Join(r.Dir, name) }

func (r *rig) write(name, content string) {
	require.NoError(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	require.NoError(r.t, os.WriteFile(r.path(name), []byte(content), 0o600))
	r.clock++
	r.touch(name, time.Unix(r.clock, 0))
}

func (r *rig) touch(name string, at time.Time) {
	require.NoError(r.t, os.Chtimes(r.path(name), at, at))
}

func (r *rig) close() {
	if r.spool != nil {
		require.NoError(r.t, r.spool.Close(context.Background()))
		r.spool, r.closed = nil, r.spool
	}
}

var errStop = errors.New("stop")

func (r *rig) open() {
	if r.spool != nil {
		return
	}
	if !r.reloads {
		r.closed = nil
	}
	var err error
	r.spool, err = Open(r.Config, r.closed)
	require.NoError(r.t, err)
	if r.prepare != nil {
		r.spool.mu.Lock()
		defer r.spool.mu.Unlock()
		r.prepare(r.spool)
	}
}

// drain returns the bodies that one call of Drain stores.
func (r *rig) drain() (bodies []string, left Backlog) {
	r.open()
	left, err := r.spool.Drain(context.Background(), func(events []event.Event, done func(error)) error {
		if r.onPut != nil {
			if err := r.onPut(); err != nil {
				return err
			}
		}
		for _, e := range events {
			r.events, bodies = append(r.events, e), append(bodies, string(e.Body))
		}
		if r.holdsAcks {
			r.acks = append(r.acks, done)
		} else {
			done(nil)
		}
		return nil
	})
	if !errors.Is(err, errStop) {
		require.NoError(r.t, err)
	}
	return bodies, left
}

func (r *rig) expect(left Backlog, bodies ...string) {
	r.t.Helper()
	got, gotLeft := r.drain()
	require.Equal(r.t, bodies, got)
	require.Equal(r.t, left, gotLeft)
}

// stopAfter makes the put after the next n fail.
func (r *rig) stopAfter(n int) {
	r.onPut = func() error {
		if n--; n == -1 {
			return errStop
		}
		return nil
	}
}

// drainWithRestarts opens the spool anew for each batch.
func (r *rig) drainWithRestarts() (all []string) {
	for {
		r.stopAfter(1)
		bodies, _ := r.drain()
		r.close()
		if all = append(all, bodies...); len(bodies) == 0 {
			return all
		}
	}
}

func TestFilesAreReadInTheChosenOrder(t *testing.T) {
	for order, want := range map[Order]string{Oldest: "z a b m", Youngest: "m a b z", Random: "a b m z"} {
		r := newRig(t)
		r.Order = order
		for name, at := range map[string]int64{"z": 1, "b": 2, "a": 2, "m": 3, ".hidden": 1, "x.COMPLETED": 1, "sub/y": 1} {
			r.write(name, name)
			r.touch(name, time.Unix(1e8+at, 0))
		}
		got, _ := r.drain()
		assert.ElementsMatch(t, strings.Fields(want), got)
		if order != Random {
			assert.Equal(t, strings.Fields(want), got)
		}
	}
}

func TestAYoungerFileOvertakesABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Order = Youngest
		r.write("a", "a")
		r.write("b", "b")
		r.onPut = func() error {
			r.onPut = nil
			r.write("c", "c")
			time.Sleep(time.Second)
			return nil
		}
		r.expect(Backlog{}, "b", "c", "a")
	})
}

func TestOneListingServesManyFiles(t *testing.T) {
	const files = 200
	r, examined := newRig(t), 0
	r.Include = func(string) bool { examined++; return true }
	for i := range files {
		r.write(fmt.Sprint(i), "line")
	}
	got, _ := r.drain()
	assert.Len(t, got, files)
	assert.Equal(t, files, examined)
}

func TestAReusedNameIsANewFile(t *testing.T) {
	for policy, set := range map[string]func(*Config){
		"rename":  func(*Config) {},
		"delete":  func(c *Config) { c.Delete = true },
		"markers": func(c *Config) { c.Markers = true },
	} {
		t.Run(policy, func(t *testing.T) {
			r := newRig(t)
			set(&r.Config)
			for _, content := range []string{"first", "other", "the third"} {
				r.write("a", content)
				r.expect(Backlog{}, content)
				r.expect(Backlog{})
			}
			r.close()
			r.expect(Backlog{})
			kept, err := filepath.Glob(r.path("a*"))
			require.NoError(t, err)
			assert.Len(t, kept, map[string]int{"rename": 3, "markers": 1}[policy])
		})
	}
}

func TestAFileIsReadOnceItHasSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for name, ahead := range map[string]time.Duration{"fresh": 0, "future": time.Hour, "old": -time.Hour} {
			r.write(name, name)
			r.touch(name, time.Now().Add(ahead))
		}
		r.expect(Backlog{Unsettled: 2}, "old")
		time.Sleep(r.SettleTime)
		r.expect(Backlog{}, "fresh", "future")
	})
}

func TestAFileThatChangesWhileItIsReadLosesNothing(t *testing.T) {
	for content, want := range map[string][]string{"1\nhalf a line\n3": {"half a line", "3"}, "new\nfile, longer": {"new", "file, longer"}} {
		r := newRig(t)
		long := strings.Repeat("x", 100<<10)
		if strings.HasPrefix(content, "1") {
			content, want[0] = strings.Replace(content, "half", long+"half", 1), long+want[0]
		}
		r.write("a", "1\n"+long+"half")
		r.write("b", "b")
		r.onPut = func() error {
			r.onPut = nil
			r.write("a", content)
			return nil
		}
		r.expect(Backlog{Unsettled: 1}, "1", "b")
		r.close()
		r.expect(Backlog{}, want...)
	}
}

func TestOnlyWhatIsAddedToAMarkedFileIsRead(t *testing.T) {
	r := newRig(t)
	r.Markers, r.Recursive, r.TrackerDir = true, true, "marks"
	r.write("sub/a", "1\n")
	r.expect(Backlog{}, "1")
	r.write("sub/a", "1\n")
	r.expect(Backlog{})
	r.close()
	r.write("sub/a", "1\n2\n")
	r.expect(Backlog{}, "2")
	assert.FileExists(t, r.path("marks/sub/a.COMPLETED"))
}

func TestTheUnfinishedLineOfAMarkedFileWaits(t *testing.T) {
	for _, bom := range []string{"", "\uFEFF"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.Markers = true
			grow := func(content string) {
				r.write("a", bom+content)
				r.touch("a", time.Now())
				time.Sleep(r.SettleTime)
			}
			grow("one\n\ntw")
			r.expect(Backlog{Unsettled: 1}, "one", "")
			r.close()
			grow("one\n\ntwo\r")
			r.expect(Backlog{Unsettled: 1})
			grow("one\n\ntwo\r\nlast")
			r.expect(Backlog{Unsettled: 1}, "two")
			time.Sleep(lastLineWait)
			r.expect(Backlog{}, "last")
		})
	}
}

func TestAnUnreadableFileIsRetriedAndHoldsUpNoOther(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links")
	}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		require.NoError(t, os.Symlink("a", r.path("a"))) // not even root can read a loop
		r.write("b", "b")
		r.expect(Backlog{Failed: 1}, "b")
		for range 7 {
			time.Sleep(time.Second)
			r.expect(Backlog{Failed: 1})
		}
		assert.EqualValues(t, 4, r.Failures.Load(), "at 0, 1, 3 and 7 seconds")

		require.NoError(t, os.Remove(r.path("a")))
		r.write("a", "a")
		r.expect(Backlog{}, "a")
	})
}

func TestAFileThatCannotBeRenamedIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		name := strings.Repeat("n", 250) // too long for the suffix
		r.write(name, "1")
		r.write("b", "b")
		r.expect(Backlog{Failed: 1}, "1", "b")
		r.expect(Backlog{Failed: 1})
		assert.Equal(t, 1, strings.Count(r.log.String(), "level=ERROR"))
		time.Sleep(firstPause)
		r.expect(Backlog{Failed: 1})
		assert.Equal(t, 2, strings.Count(r.log.String(), "level=ERROR"))

		r.close()
		r.Delete = true
		r.expect(Backlog{})
		assert.NoFileExists(t, r.path(name))
	})
}

func TestATrackerHasOneReader(t *testing.T) {
	r := newRig(t)
	r.expect(Backlog{})
	_, err := Open(r.Config, nil)
	require.ErrorIs(t, err, filesys.ErrLocked)

	r.Reader = "../other"
	other, err := Open(r.Config, nil)
	require.NoError(t, err)
	require.NoError(t, other.Close(t.Context()))
}
