package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const largeChannel = oneLine + "channels.c.capacity = 50000\n"

func (r *harness) timeStop() (time.Duration, error) {
	began := time.Now()
	err := r.stop()
	return time.Since(began), err
}

func TestAStopDrainsASlowSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, largeChannel)
		r.fake("k").onWrite.set(taking(8 * time.Millisecond))
		r.start()
		r.put(numbers(50000)...)
		took, err := r.timeStop()
		require.NoError(t, err)
		assert.Equal(t, 4*time.Second, took)
		assert.Equal(t, numbers(50000), r.fake("k").bodies())
		assert.NoDirExists(t, filepath.Join(r.ownDir(), "channels", "c"))
	})
}

func TestWhatAStopCannotDrainIsDeliveredAfterTheNextStart(t *testing.T) {
	for name, tc := range map[string]struct {
		write func(context.Context, []event.Event) error
		took  time.Duration
		saved string
	}{
		"dead sink":     {func(context.Context, []event.Event) error { return errDown }, 5 * time.Millisecond, "events=50000"},
		"too slow sink": {taking(2 * time.Second), 5 * time.Second, "events=49800"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, largeChannel)
				r.fake("k").onWrite.set(tc.write)
				r.start()
				r.put(numbers(50000)...)
				took, err := r.timeStop()
				require.NoError(t, err)
				assert.Equal(t, tc.took, took)
				assert.Equal(t, 1, r.logged(tc.saved))

				r.fake("k").onWrite.clear()
				r.start()
				assert.Equal(t, numbers(50000), r.fake("k").bodies())
			})
		})
	}
}

func TestWhatASourcePutsWhileStoppingIsDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("r").onRun.set(func(ctx context.Context, out component.Output) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return out.PutWait(ctx, texts("in flight"))
		})
		r.start()
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"in flight"}, r.fake("k").bodies())
	})
}

func TestComponentsThatIgnoreTheirContextsCannotHoldUpAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels.c.type = fake")
		hang := func() error { time.Sleep(time.Hour); return nil }
		r.fake("r").onRun.set(func(context.Context, component.Output) error { return hang() })
		r.fake("k").onWrite.set(func(context.Context, []event.Event) error { _ = hang(); return errDown })
		r.fake("c").onClose.set(hang)
		r.start()
		r.put("a")
		took, err := r.timeStop()
		require.ErrorContains(t, err, "channel c did not close in time")
		assert.Less(t, took, 10*time.Second)
		assert.Equal(t, 2, r.logged("did not stop in time"))

		pass(2 * time.Hour)
		r.fake("r").onRun.clear()
		r.fake("k").onWrite.clear()
		r.fake("c").onClose.clear()
		r.start()
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
	})
}

func TestAStopDuringAReloadKeepsItsDeadlineAndTheEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").onWrite.set(taking(time.Hour))
		r.start()
		r.put("a")
		r.write(oneLine + "channels.c.capacity = 5")
		reloaded := make(chan error, 1)
		go func() { reloaded <- r.Reload(t.Context()) }()
		pass(time.Second)
		took, err := r.timeStop()
		require.NoError(t, err)
		assert.Less(t, took, 10*time.Second)
		require.Error(t, <-reloaded)

		r.fake("k").onWrite.clear()
		r.start()
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
	})
}

func TestAChannelThatHangsInAReloadLeavesTheOthersTimeToSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels.c.type = fake")
		r.fake("k").goDown()
		r.fake("c").onClose.set(func() error { time.Sleep(3 * time.Second); return nil })
		r.fake("d").onOpen.set(func() error { time.Sleep(time.Hour); return nil })
		r.start()
		r.put("a")
		r.write(failover + secondChannel + "channels.c.type = fake\nchannels.d.type = fake")
		pass(10 * time.Second)
		took, err := r.timeStop()
		require.EqualError(t, err, "channel d did not close in time, and may lose events")
		assert.Less(t, took, 10*time.Second)
		pass(time.Hour)
		assert.EqualValues(t, 1, r.fake("d").closes.Load(), "it is closed once it has opened")
	})
}

func TestAFailedSaveFailsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, fanOut)
		r.start()
		r.put("a")
		require.NoError(t, os.WriteFile(filepath.Join(r.ownDir(), "channels"), nil, 0o600))
		require.ErrorContains(t, r.stop(), "cannot save")
	})
}

// saveDir learns where channel c saves, and leaves it empty.
func (r *harness) saveDir() string {
	r.fake("k").goDown()
	r.put("probe")
	pass(2 * time.Second)
	var dir string
	_ = filepath.WalkDir(r.ownDir(), func(p string, d os.DirEntry, _ error) error {
		if d.IsDir() && filepath.Base(p) == "c" {
			dir = p
		}
		return nil
	})
	require.NotEmpty(r.t, dir)
	r.fake("k").onWrite.clear()
	pass(10 * time.Second)
	return dir
}

// blockSave lets a channel open, but not create its directory.
func blockSave(t *testing.T, dir string) {
	t.Helper()
	require.NoError(t, os.Symlink(filepath.Join(t.TempDir(), "no", "such"), dir))
}

func TestSinksAreRetriedWhenTheSaveFirstFailsAtTheStop(t *testing.T) {
	for _, c := range []struct {
		keys string
		age  time.Duration
	}{{"", 3 * time.Second}, {"", 0}, {"channels.c.writeBehind = false", 3 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, oneLine)
			r.start()
			dir := r.saveDir()
			require.NoError(t, r.reload(oneLine+c.keys))
			blockSave(t, dir)
			r.fake("k").goDown()
			r.put("a", "b")
			pass(c.age)
			time.AfterFunc(time.Second, r.fake("k").onWrite.clear)
			assert.NoError(t, r.stop(), "%+v", c)
			pass(2 * time.Second)
		})
	}
}

func TestADeletedSaveIsWrittenAgainWithoutANewPut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		dir := r.saveDir()
		r.fake("k").goDown()
		r.put(numbers(1000)...)
		pass(5 * time.Second)
		require.NoError(t, os.RemoveAll(dir))
		pass(5 * time.Second)
		files, _ := filepath.Glob(filepath.Join(dir, "*.seg"))
		assert.NotEmpty(t, files)
	})
}

func TestAStoppingSourceMayPassMinimumRequiredSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels.c.type = file\nchannels.c.minimumRequiredSpace = 1000000000000000\nchannels.c.dataDirs = "+t.TempDir()+"\nchannels.c.checkpointDir = "+t.TempDir())
		r.fake("r").onRun.set(func(ctx context.Context, out component.Output) error {
			later, cancel := component.Outlive(ctx, 0.9)
			defer cancel()
			assert.NoError(t, out.PutWait(later, texts("in flight")))
			return nil
		})
		r.start()
		pass(time.Second)
		require.NoError(t, r.stop())
	})
}

func TestASlowSaveOfOneChunkIsNotAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.config.StopTimeout = time.Second
		memory, _ := r.config.Registry.Channels.Find("type", "memory")
		r.config.Registry.Channels.Add("memory", func() component.Channel { return &slowSave{fakeChannel{Channel: memory.New(), harness: r}} })
		r.fake("k").goDown()
		r.start()
		r.put("a")
		assert.NoError(t, r.stop())
		pass(time.Minute)
	})
}

type slowSave struct{ fakeChannel }

func (*slowSave) Flush() {}
func (s *slowSave) Fill() component.Fill {
	fill := s.Channel.Fill()
	fill.Unsaved = fill.Events
	return fill
}

func (s *slowSave) Close(ctx context.Context) error {
	time.Sleep(time.Second) // one write and sync
	return s.Channel.Close(ctx)
}
