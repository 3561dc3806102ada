package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

func TestAReloadRestartsOnlyWhatChanged(t *testing.T) {
	const base = oneLine + "channels.c.type = fake\n"
	for change, opens := range map[string][3]int64{ // of the source, the channel and the sink
		"":                                   {1, 1, 1},
		"sinks.k.batchSize = 7":              {1, 1, 2},
		"sources.r.batchSize = 7":            {2, 1, 1},
		"sources.r.selector.type = scripted": {2, 1, 1},
		"channels.c.capacity = 7":            {2, 2, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, base)
			r.fake("k").goDown()
			r.start()
			r.put(numbers(100)...)
			require.NoError(t, r.reload(base+change))
			r.fake("k").onWrite.clear()
			pass(time.Second)
			r.put("100")
			got := [3]int64{r.fake("r").opens.Load(), r.fake("c").opens.Load(), r.fake("k").opens.Load()}
			assert.Equal(t, opens, got, change)
			assert.Equal(t, numbers(101), r.fake("k").bodies(), change)
		})
	}
}

func TestASinkStaysOpenWhileTheRestOfItsGroupChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, failover)
		r.start()
		for i, conf := range []string{failover + "sinks.l.batchSize = 7", oneLine, failover + "sinkgroups.g.processor.maxpenalty = 1"} {
			require.NoError(t, r.reload(conf))
			r.put("a")
			assert.Equal(t, i+1, r.count("k", "EventDrainSuccessCount"))
		}
		require.NoError(t, r.stop())
		k, l := r.fake("k"), r.fake("l")
		assert.Equal(t, []int64{1, 1, 3, 3}, []int64{k.opens.Load(), k.closes.Load(), l.opens.Load(), l.closes.Load()})
	})
}

func TestAReloadLetsASinkFinishTheBatchInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").onWrite.set(taking(time.Second))
		r.start()
		r.put(numbers(1000)...)
		require.NoError(t, r.reload(oneLine+"sinks.k.batchSize = 7"))
		assert.Equal(t, numbers(100), r.fake("k").bodies())
	})
}

func TestAFileChannelTakesOverFromAMemoryChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").goDown()
		r.start()
		r.put("a", "b")
		r.fake("k").onWrite.clear()
		dir := filepath.ToSlash(t.TempDir())
		require.NoError(t, r.reload(oneLine+"channels.c.type = file\nchannels.c.minimumRequiredSpace = 1\n"+
			"channels.c.dataDirs = "+dir+"/data\nchannels.c.checkpointDir = "+dir+"/checkpoint"))
		r.put("c")
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"a", "b", "c"}, r.fake("k").bodies())
	})
}

var renamed = strings.NewReplacer("= c\n", "= d\n", ".c.", ".d.").Replace(oneLine)

func TestARemovedChannelIsDrainedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").onWrite.set(taking(100 * time.Millisecond))
		r.start()
		r.put(numbers(1000)...)
		require.NoError(t, r.reload(renamed))
		assert.Equal(t, numbers(1000), r.fake("k").bodies())
		assert.Zero(t, r.logged(unclaimedWarning))
	})
}

func TestARemovedChannelIsSavedAndReportedUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").goDown()
		r.start()
		r.put("a")
		require.NoError(t, r.reload(renamed))
		require.NoError(t, r.stop())
		r.fake("k").onWrite.clear()
		r.start()
		require.NoError(t, r.reload(oneLine))
		assert.Equal(t, 2, r.logged(unclaimedWarning+" to a channel"))
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
	})
}

func TestTheOldFlowIsRestoredIfANewChannelCannotOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").goDown()
		r.fake("d").onOpen.set(func() error { return errDown })
		r.start()
		r.put("a")
		r.fake("k").onWrite.clear()
		require.ErrorIs(t, r.reload(oneLine+fanOut+"channels.c.capacity = 5\nchannels.d.type = fake"), errDown)
		pass(time.Second)
		r.put("b")
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
		assert.EqualValues(t, 1000, r.status("c").Fill.Capacity)
		assert.Equal(t, component.StateStart, r.status("r").State)
	})
}

func TestTheOldFlowIsRestoredIfAWorkingSourceIsReplacedByOneThatCannotOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		secondOpen := r.fake("r").opens.Load() + 1
		r.fake("r").onOpen.set(func() error {
			if r.fake("r").opens.Load() == secondOpen {
				return errDown
			}
			return nil
		})
		require.ErrorIs(t, r.reload(oneLine+"channels.c.capacity = 5"), errDown)
		r.put("a")
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
		assert.EqualValues(t, 1000, r.status("c").Fill.Capacity)
	})
}

func TestAReloadThatWouldStrandAFileChannelsEventsIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		onDisk := func() string {
			return oneLine + "channels.c.type = file\nchannels.c.dataDirs = " + filepath.ToSlash(t.TempDir())
		}
		r := newHarness(t, onDisk())
		r.fake("k").goDown()
		r.start()
		r.put("a", "b")
		for _, conf := range []string{onDisk(), oneLine} {
			require.ErrorContains(t, r.reload(conf), "would no longer deliver the 2 events")
		}
		r.fake("k").onWrite.clear()
		pass(time.Minute)
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
		require.NoError(t, r.reload(onDisk()))
	})
}

func TestAChannelThatCannotBeSavedIsNotReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").goDown()
		r.start()
		r.put("a")
		obstacle := filepath.Join(r.ownDir(), "channels")
		require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
		require.ErrorContains(t, r.reload(oneLine+"channels.c.capacity = 5"), "cannot save")
		require.NoError(t, os.Remove(obstacle))
		r.fake("k").onWrite.clear()
		pass(time.Minute)
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
		require.NoError(t, r.stop())
	})
}

func TestNoPutIsLostOrRepeatedAcrossReloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		done := make(chan struct{})
		go func() {
			defer close(done)
			for _, body := range numbers(3000) {
				assert.NoError(t, r.Put(t.Context(), "r", texts(body)...))
			}
		}()
		for _, n := range numbers(10) {
			r.write(oneLine + "channels.c.capacity = 1" + n)
			require.NoError(t, r.Reload(t.Context()))
		}
		<-done
		require.NoError(t, r.stop())
		assert.Equal(t, numbers(3000), r.fake("k").bodies())
	})
}

func TestAChangedFileIsAppliedAndABrokenOneIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		r.write(oneLine)
		pass(time.Minute)
		assert.Zero(t, r.reloads(), "only content counts")

		for i, spoil := range []func(){
			func() { r.write(oneLine + "sinks.k.type = nonesuch") },
			func() { r.write("") },
			func() { require.NoError(t, os.Remove(r.config.Files[0])) },
		} {
			spoil()
			pass(time.Minute)
			assert.Equal(t, i+1, r.logged(reloadFailed))
		}
		r.put("a")
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
		assert.EqualValues(t, 1, r.fake("k").opens.Load())

		r.write(oneLine + "sinks.k.batchSize = 7")
		pass(time.Minute)
		assert.Equal(t, 1, r.logged(reloadSucceeded))
		assert.EqualValues(t, 2, r.fake("k").opens.Load())
	})
}

func TestAHalfWrittenFileIsNotLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, failover)
		r.start()
		r.write(oneLine)
		pass(agent.DefaultReloadInterval)
		r.write(failover)
		pass(time.Minute)
		assert.Zero(t, r.reloads())
	})
}

func TestANegativeIntervalTurnsPollingOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.config.ReloadInterval = -1
		r.start()
		r.write(failover)
		pass(time.Hour)
		assert.Zero(t, r.reloads())
	})
}

func TestAStoppingSourceKeepsWhatItHasInFlightThoughTheChannelIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels.c.capacity = 10")
		r.fake("k").goDown()
		r.fake("r").onRun.set(func(ctx context.Context, out component.Output) error {
			r.fake("r").onRun.clear()
			inFlight, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute+time.Second)
			defer cancel()
			return out.PutWait(inFlight, texts(numbers(100)...))
		})
		r.start()
		pass(time.Minute)
		assert.LessOrEqual(t, r.held("c"), 10)

		require.NoError(t, r.reload(oneLine+"channels.c.capacity = 20"))
		r.fake("k").onWrite.clear()
		pass(time.Minute)
		assert.Equal(t, numbers(100), r.fake("k").bodies())
	})
}

func undoneReload(t *testing.T, r *harness, base, keys string) error {
	t.Helper()
	r.fake("k").goDown()
	r.fake("r").onRun.set(func(ctx context.Context, out component.Output) error {
		r.fake("r").onRun.clear()
		assert.NoError(t, out.Put(ctx, texts("acknowledged")))
		return nil
	})
	r.fake("s").onOpen.set(func() error {
		time.Sleep(time.Millisecond)
		r.fake("s").onOpen.clear()
		return errDown
	})
	err := r.reload(base + keys)
	r.fake("k").onWrite.clear()
	pass(time.Minute)
	return err
}

const twoSources = oneLine + "sources = r s\nsources.s.type = fake\nsources.s.channels = c\n"

func TestAnUndoneReloadKeepsWhatTheNewChannelCouldNotSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, twoSources)
		r.start()
		blockSave(t, r.saveDir())
		require.Error(t, undoneReload(t, r, twoSources, "channels.c.capacity = 2000"))
		require.NoError(t, r.stop())
		assert.Contains(t, r.fake("k").bodies(), "acknowledged")
	})
}

func TestAnUndoneReloadKeepsWhatAChannelOfAnotherTypeTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, twoSources)
		r.start()
		require.Error(t, undoneReload(t, r, twoSources, "channels.c.type = file\nchannels.c.dataDirs = "+t.TempDir()+"\nchannels.c.checkpointDir = "+t.TempDir()))
		require.NoError(t, r.stop())
		assert.Contains(t, r.fake("k").bodies(), "acknowledged")
	})
}

func TestAReloadThatReplacesAHungSinkFreesItsGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, withStandby)
		k, release := r.fake("k"), make(chan struct{})
		k.onWrite.set(func(context.Context, []event.Event) error { k.onWrite.clear(); <-release; return errDown })
		r.start()
		r.put("a")
		require.NoError(t, r.reload(withStandby+"sinks.k.batchSize = 7"))
		r.put("b")
		pass(time.Minute)
		assert.NotEmpty(t, append(k.bodies(), r.fake("standby").bodies()...))
		close(release)
	})
}

func TestAReloadCanReplaceAChannelThatWillNotReopen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels.c.type = fake")
		c := r.fake("c")
		r.start()
		c.onWrite.set(panickingOn("a"))
		c.onClose.set(func() error { return errDown })
		c.onOpen.set(func() error { return errDown })
		_ = r.Put(t.Context(), "r", texts("a")...)
		pass(time.Minute)
		assert.NoError(t, r.reload(oneLine))
	})
}
