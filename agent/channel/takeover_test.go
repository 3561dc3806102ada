package channel

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/flumechannel/flumetest"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/config"
	"example.com/millrace/internal/seglog"
)

// A host has one file channel, which Flume and Millrace run in turn.
type host struct {
	*fixture
	root string
	dirs flumechannel.Dirs
}

func newHost(t *testing.T, kind string) *host {
	t.Helper()
	root := t.TempDir()
	dirs := flumechannel.Dirs{
		Data:       []string{filepath.Join(root, "a"), filepath.Join(root, "b")},
		Checkpoint: filepath.Join(root, "checkpoint"),
	}
	props := config.Properties{"dataDirs": strings.Join(dirs.Data, ","), "checkpointDir": dirs.Checkpoint}
	return &host{fixture: prepare(t, kind, props), root: root, dirs: dirs}
}

// runFlume leaves the given events in Flume's channel, after others that it has
// delivered, and half of them after its checkpoint.
func (h *host) runFlume(from, to int) {
	flume := flumetest.New(h.t, h.dirs)
	flume.Begin(0).Put(numbered(9000, 9005)...).Commit()
	flume.Begin(1).Put(numbered(from, (from+to)/2)...).Commit()
	flume.Begin(1).Take(5).Commit()
	flume.Checkpoint()
	flume.Begin(0).Put(numbered((from+to)/2, to)...).Commit()
	flume.Flush()
}

func (h *host) stop() { require.NoError(h.t, h.Close(context.Background())) }

func (h *host) tryOpen(ctx context.Context) error {
	_, err := h.build()
	require.NoError(h.t, err)
	return h.Open(ctx)
}

// A tree is the content of files, by their paths.
type tree map[string]string

// files returns what is under the host's root, but for empty locks.
func (h *host) files() tree {
	files := tree{}
	require.NoError(h.t, filepath.WalkDir(h.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(path, "lock") {
			var data []byte
			data, err = os.ReadFile(path)
			files[path] = string(data)
		}
		return err
	}))
	return files
}

func (h *host) restore(files tree) {
	require.NoError(h.t, os.RemoveAll(h.root))
	for path, data := range files {
		require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(h.t, os.WriteFile(path, []byte(data), 0o600))
	}
}

// requireArchived checks that each of Flume's files is archived, and none is in its old
// place.
func (h *host) requireArchived(flumes tree) {
	now := h.files()
	for path, data := range flumes {
		if strings.Contains(path, string(filepath.Separator)+subdir) {
			continue
		}
		require.NotContains(h.t, now, path)
		require.True(h.t, slices.ContainsFunc(slices.Collect(maps.Keys(now)), func(to string) bool {
			return strings.Contains(to, archivePrefix) && filepath.Base(to) == filepath.Base(path) && now[to] == data
		}), "%s is kept", path)
	}
	require.NoDirExists(h.t, filepath.Join(h.dirs.Data[0], subdir, stagingDir))
}

func TestFlumesEventsComeFirstEvenAboveCapacity(t *testing.T) {
	for kind, props := range map[string]config.Properties{
		"file":            {"capacity": "10"},
		"spillablememory": {"memoryCapacity": "5", "overflowCapacity": "5"},
	} {
		h := newHost(t, kind)
		maps.Copy(h.props, props)
		h.runFlume(0, 40)
		flumes := h.files()
		h.restart()
		require.EqualValues(t, 40, h.Fill().Events)
		require.ErrorIs(t, h.offer(numbered(40, 41)), component.ErrFull)
		h.requireArchived(flumes)

		c := h.consumer()
		require.Equal(t, numbered(0, 35), h.take(c, 35))
		require.NoError(t, c.Commit())
		h.put(40, 45)
		h.restart()
		require.Equal(t, numbered(35, 45), h.drain())
		h.restart()
		require.Empty(t, h.drain())
		require.NotContains(t, h.logs.String(), "level=WARN")
	}
}

func TestTheSameDirectoriesCanBeTakenOverAgainAndAgain(t *testing.T) {
	h := newHost(t, "file")
	for round := range 3 {
		h.runFlume(100*round, 100*round+60)
		h.restart()
		h.put(100*round+60, 100*round+100)
		c := h.consumer()
		require.Equal(t, numbered(10*round, 10*round+10), h.take(c, 10))
		require.NoError(t, c.Commit())
		h.stop()
	}
	h.runFlume(0, 0)
	h.restart()
	require.Equal(t, numbered(30, 300), h.drain())
	kept, err := filepath.Glob(filepath.Join(h.dirs.Data[0], archivePrefix+"*", "log-1"))
	require.NoError(t, err)
	require.Len(t, kept, 4)
	require.NotContains(t, h.logs.String(), "level=WARN")
}

func TestFlumesDefaultDirectoriesAreTakenOver(t *testing.T) {
	h := newHost(t, "file")
	t.Setenv("HOME", h.root)
	t.Setenv("USERPROFILE", h.root)
	defaults := filepath.Join(h.root, ".flume", "file-channel")
	h.dirs = flumechannel.Dirs{Data: []string{filepath.Join(defaults, "data")}, Checkpoint: filepath.Join(defaults, "checkpoint")}
	flume := flumetest.New(t, h.dirs)
	flume.Begin(0).Put(numbered(0, 10)...).Commit()
	flume.Checkpoint()
	flumes := h.files()

	open(t, "file", nil)
	require.Equal(t, flumes, h.files(), "a channel with other dataDirs leaves the default checkpoint alone")

	h.props["dataDirs"], h.props["checkpointDir"] = "", ""
	h.restart()
	require.Equal(t, numbered(0, 10), h.drain())
	h.requireArchived(flumes)
}

// A watchedDisk calls before ahead of each change to the disk, one at a time. Its
// checkpoint directory is on another device.
type watchedDisk struct {
	seglog.OS
	mu     sync.Mutex
	before func()
	free   int64
}

func (d *watchedDisk) do(change func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.before != nil {
		d.before()
	}
	return change()
}

func (d *watchedDisk) Rename(from, to string) error {
	if filepath.Base(filepath.Dir(from)) == "checkpoint" {
		return syscall.EXDEV
	}
	return d.do(func() error { return d.OS.Rename(from, to) })
}

func (d *watchedDisk) Remove(path string) error {
	return d.do(func() error { return d.OS.Remove(path) })
}

// SyncDir only marks a step, as no power is cut here.
func (d *watchedDisk) SyncDir(string) error { return d.do(func() error { return nil }) }

func (d *watchedDisk) Free(dir string) (int64, error) {
	if d.free != 0 {
		return d.free, nil
	}
	return d.OS.Free(dir)
}

// killedTakeovers returns what a kill at each step of a takeover would leave.
func (h *host) killedTakeovers() (states []tree) {
	h.disk = &watchedDisk{before: func() { states = append(states, h.files()) }}
	h.restart()
	h.stop()
	h.disk = &watchedDisk{}
	return slices.CompactFunc(states, maps.Equal)
}

func TestATakeoverHappensOnceWhereverItIsKilled(t *testing.T) {
	for _, own := range []int{0, 10} {
		h := newHost(t, "file")
		if h.restart(); own > 0 {
			h.put(0, own)
		}
		h.stop()
		h.runFlume(own, 40)
		flumes := h.files()
		states := h.killedTakeovers()
		require.Greater(t, len(states), 15)
		for i, state := range states {
			h.restore(state)
			h.restart()
			require.Equal(t, numbered(0, 40), h.drain(), "killed at step %d", i)
			h.stop()
			h.requireArchived(flumes)
		}
		require.NotContains(t, h.logs.String(), "level=WARN")
	}
}

func TestFlumeRunningAfterAKilledTakeoverLosesNothing(t *testing.T) {
	h := newHost(t, "file")
	h.runFlume(0, 40)
	// What Flume would add: a log of its own, with a number that is free.
	later := flumetest.New(t, flumechannel.Dirs{Data: []string{t.TempDir()}})
	later.Begin(0).Put(numbered(40, 45)...).Commit()
	later.Flush()
	added, err := os.ReadFile(filepath.Join(later.Data[0], "log-1"))
	require.NoError(t, err)

	for i, state := range h.killedTakeovers() {
		h.restore(state)
		name := "log-1"
		if present, _ := flumechannel.HasLogs(h.dirs.Data...); present {
			name = "log-99"
		}
		untouched := storage.Exists(filepath.Join(h.dirs.Data[0], "log-1"))
		require.NoError(t, os.RemoveAll(h.dirs.Checkpoint))
		require.NoError(t, os.WriteFile(filepath.Join(h.dirs.Data[0], name), added, 0o600))
		h.restart()
		if got := h.drain(); untouched {
			require.ElementsMatch(t, numbered(0, 45), got, "killed at step %d", i)
		} else {
			require.Subset(t, got, numbered(0, 45), "killed at step %d", i)
		}
		h.stop()
	}
}

func TestTooLittleSpaceForATakeoverChangesNothing(t *testing.T) {
	h := newHost(t, "file")
	h.runFlume(0, 40)
	flumes := h.files()
	h.disk = &watchedDisk{free: minRequiredSpace + 100}
	err := h.tryOpen(t.Context())
	require.ErrorIs(t, err, seglog.ErrNoSpace)
	require.ErrorContains(t, err, "lower minimumRequiredSpace")
	require.Equal(t, flumes, h.files())

	h.disk = &watchedDisk{free: minRequiredSpace + 1500} // less than the logs, and enough for the events
	h.restart()
	require.Equal(t, numbered(0, 40), h.drain())
}

func TestAStopDuringATakeoverChangesNothing(t *testing.T) {
	h := newHost(t, "file")
	flume := flumetest.New(t, h.dirs)
	flume.MaxFileSize = 1 << 20
	flume.Begin(0).Put(numbered(0, 5000)...).Commit()
	flume.Checkpoint()
	flumes := h.files()
	ctx, cancel := context.WithCancel(t.Context())
	h.disk = &watchedDisk{before: func() {
		if begun, _ := seglog.Exists(seglog.OS{}, filepath.Join(h.dirs.Data[0], subdir, stagingDir)); begun {
			cancel()
		}
	}}
	defer cancel()
	require.ErrorIs(t, h.tryOpen(ctx), context.Canceled)
	require.Equal(t, flumes, h.files())
	h.restart()
	require.Equal(t, numbered(0, 5000), h.drain())
}

func TestDamageInFlumesLogIsCountedAndLogged(t *testing.T) {
	h := newHost(t, "file")
	h.runFlume(0, 10)
	files, path := h.files(), filepath.Join(h.dirs.Data[1], "log-2")
	body := string(numbered(0, 1)[0].Body)
	files[path] = strings.Replace(files[path], body, strings.Repeat("?", len(body)), 1)
	h.restore(files)
	h.restart()
	require.Equal(t, numbered(1, 10), h.drain())
	require.EqualValues(t, 1, h.setup.Counters.Counter("DamagedEventCount").Load())
	require.Regexp(t, `level=ERROR.*log-2.*checksum`, h.logs.String())
}

func TestEncryptedLogsAreRefusedByName(t *testing.T) {
	h := newHost(t, "file")
	_, err := h.build()
	require.NoError(t, err)
	flume := flumetest.New(t, h.dirs)
	flume.Encrypted = true
	flume.Checkpoint()
	flumes := h.files()
	require.ErrorContains(t, h.Open(t.Context()), "log-1 is encrypted")
	_, err = h.build()
	require.ErrorContains(t, err, "log-1 is encrypted")
	require.Equal(t, flumes, h.files())
}

func TestADirectoryLeftOutOfDataDirsStopsTheTakeover(t *testing.T) {
	h := newHost(t, "file")
	h.runFlume(0, 40)
	flumes := h.files()
	for _, dirs := range []string{h.dirs.Data[0], filepath.Join(h.root, "new")} {
		h.props["dataDirs"] = dirs
		require.ErrorIs(t, h.tryOpen(t.Context()), flumechannel.ErrMissingLog)
		require.ErrorIs(t, errors.Join(h.probeErrors()...), flumechannel.ErrMissingLog)
		require.Equal(t, flumes, h.files())
	}
}

func (h *host) probe() []component.Finding {
	return h.Channel.(component.Prober).Probe(context.Background())
}

func (h *host) probeErrors() (errs []error) {
	for _, finding := range h.probe() {
		errs = append(errs, finding.Err)
	}
	return errs
}

func TestCheckingPredictsATakeoverAndTouchesNothing(t *testing.T) {
	h := newHost(t, "file")
	_, err := h.build()
	require.NoError(t, err)
	withoutFlumeFiles := component.DifferencesOf(h.Channel).Applicable()
	require.Equal(t, []error{nil, nil}, h.probeErrors())
	require.Contains(t, h.probe()[0].Note, "does not exist yet")
	require.NoDirExists(t, h.dirs.Data[0])

	h.runFlume(0, 40)
	flumes := h.files()
	h.disk = &watchedDisk{free: minRequiredSpace + 100}
	_, err = h.build()
	require.NoError(t, err)
	require.Len(t, component.DifferencesOf(h.Channel).Applicable(), len(withoutFlumeFiles)+1)
	require.Regexp(t, "will take it over.*only 100 are free", h.probe()[2].Note)
	require.Equal(t, flumes, h.files())
	require.NoDirExists(t, filepath.Join(h.dirs.Data[0], subdir))

	h.props["dataDirs"] = filepath.Join(h.dirs.Data[0], "log-1", "below")
	_, err = h.build()
	require.NoError(t, err)
	require.ErrorContains(t, h.probe()[0].Err, "log-1")
}

func TestCheckingFailsADiskThatWouldRefuseEveryPut(t *testing.T) {
	h := newHost(t, "file")
	h.disk = &watchedDisk{free: minRequiredSpace - 1}
	_, err := h.build()
	require.NoError(t, err)
	require.ErrorContains(t, h.probe()[0].Err, "minimumRequiredSpace")
}

func TestFlumesLockIsOnlyEssentialToATakeover(t *testing.T) {
	h := newHost(t, "file")
	require.NoError(t, os.MkdirAll(filepath.Join(h.dirs.Data[0], flumeLockName), 0o700))
	h.restart()
	require.Contains(t, h.logs.String(), "cannot lock a data directory to keep Flume out")
	h.stop()
	h.runFlume(0, 10)
	require.ErrorContains(t, h.tryOpen(t.Context()), flumeLockName)
}
