package channel

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog/fakedisk"
)

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// acks records how batches ended.
type acks struct {
	mu      sync.Mutex
	results []error
}

func (a *acks) put(f *fixture, from, to int, skipDisk bool) {
	receipt := component.NewReceipt(component.Ack{SkipDisk: skipDisk, Done: func(err error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.results = append(a.results, err)
	}})
	events := numbered(from, to)
	require.NoError(f.t, f.Put(context.Background(), events, component.SizeOf(events), receipt))
	receipt.Release()
}

func (a *acks) all() []error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.results
}

// afterCrash returns what a new process would find if this one were killed now.
func (f *fixture) afterCrash(t *testing.T) []event.Event {
	t.Helper()
	next := prepare(t, "memory", nil)
	if f.hasSave() {
		require.NoError(t, os.CopyFS(next.setup.StateDir, os.DirFS(f.setup.StateDir)))
	}
	next.restart()
	return next.drain()
}

func TestAFlowThatKeepsUpTouchesNoDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, a := open(t, "memory", nil), new(acks)
		for i := range 20 {
			a.put(f, i*10, i*10+10, false)
			pass(900 * time.Millisecond)
			require.Len(t, a.all(), i)
			f.drain()
			require.Len(t, a.all(), i+1)
			require.NoDirExists(t, f.setup.StateDir)
		}
	})
}

func TestEventsThatHaveWaitedASecondSurviveACrashUntilTheyAreCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, a := open(t, "memory", nil), new(acks)
		a.put(f, 0, 1000, false)
		hung, working := f.consumer(), f.consumer()
		f.take(hung, 100)
		f.take(working, 100)
		require.NoError(t, working.Commit())
		pass(1250 * time.Millisecond)
		assert.Equal(t, []error{nil}, a.all())
		assert.Equal(t, append(numbered(0, 100), numbered(200, 1000)...), f.afterCrash(t))

		require.NoError(t, hung.Commit())
		f.take(working, 300)
		require.NoError(t, working.Commit())
		pass(10 * time.Millisecond)
		assert.Equal(t, numbered(500, 1000), f.afterCrash(t))

		assert.Equal(t, numbered(500, 1000), f.drain(), "each once, from memory")
		pass(time.Second)
		assert.NoDirExists(t, f.setup.StateDir)
		assert.Len(t, a.all(), 1)
	})
}

func TestWritingBehindGoesOnAfterAnEarlierSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, "memory", nil)
		f.put(0, 10)
		f.restart()
		f.put(10, 20)
		pass(2 * time.Second)
		assert.Equal(t, numbered(0, 20), f.afterCrash(t))
		assert.Equal(t, numbered(0, 20), f.drain())
	})
}

func TestBatchesThatSkipTheDiskWaitForTheSinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, a := open(t, "memory", nil), new(acks)
		a.put(f, 0, 10, true)
		f.put(10, 20)
		a.put(f, 20, 30, true)
		pass(time.Minute)
		assert.Empty(t, a.all())
		assert.Equal(t, numbered(10, 20), f.afterCrash(t))

		c := f.consumer()
		f.take(c, 9)
		require.NoError(t, c.Commit())
		assert.Empty(t, a.all())
		f.take(c, 1)
		require.NoError(t, c.Commit())
		assert.Equal(t, []error{nil}, a.all())

		f.restart()
		assert.Equal(t, []error{nil, component.ErrDiscarded}, a.all())
		assert.Equal(t, numbered(10, 20), f.drain())
	})
}

func TestWithoutWritingBehindOnlyAFlushOrAStopSaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, a := open(t, "memory", config.Properties{"writeBehind": "false"}), new(acks)
		a.put(f, 0, 10, false)
		pass(time.Minute)
		assert.False(t, f.hasSave())
		assert.Empty(t, a.all())
		f.Flush()
		synctest.Wait()
		assert.Equal(t, []error{nil}, a.all())
		f.put(10, 20)
		f.restart()
		assert.Equal(t, numbered(0, 20), f.drain())
	})
}

func onFullDisk(t *testing.T, props config.Properties) (*fixture, *fakedisk.Disk) {
	t.Helper()
	f, disk := prepare(t, "memory", props), fakedisk.New(1)
	f.disk = disk
	disk.Resize(0)
	f.restart()
	return f, disk
}

func TestASaveThatWouldNotFitIsAConditionAndIsTriedUntilTheDeadline(t *testing.T) {
	for _, writeBehind := range []string{"true", "false"} {
		synctest.Test(t, func(t *testing.T) {
			f, disk := onFullDisk(t, config.Properties{"writeBehind": writeBehind})
			f.put(0, 1000)
			pass(2 * time.Second)
			require.Error(t, f.failure())

			time.AfterFunc(3*time.Second, func() { disk.Resize(1 << 30) })
			ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
			defer cancel()
			require.NoError(t, f.Close(ctx))
			f.restart()
			assert.Equal(t, numbered(0, 1000), f.drain())
		})
	}
}

func TestWhatASourceCanReadAgainNeedNotBeSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := onFullDisk(t, nil)
		a := new(acks)
		a.put(f, 0, 10, false)
		pass(time.Minute)
		assert.Empty(t, a.all())
		_ = f.Close(t.Context()) // the full disk may also fail the log's checkpoint
		assert.Empty(t, f.Channel.(*memory).unsaved, "no event is at risk")
		assert.Equal(t, []error{component.ErrDiscarded}, a.all())
	})
}

func TestADeletedSaveIsWrittenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, "memory", nil)
		f.put(0, 10)
		pass(2 * time.Second)
		require.NoError(t, os.RemoveAll(f.setup.StateDir))
		f.restart()
		assert.Equal(t, numbered(0, 10), f.drain())
		assert.Empty(t, f.setup.Health.Losses())
	})
}

func TestADeletedDataDirectoryIsCreatedAndLockedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, "file", nil)
		f.put(0, 10)
		f.drain()
		require.NoError(t, os.RemoveAll(f.props["dataDirs"]))
		f.put(10, 20)
		pass(time.Second)
		assert.FileExists(t, filepath.Join(f.props["dataDirs"], subdir, "lock"))
		f.restart()
		assert.Equal(t, numbered(10, 20), f.drain())
		assert.Empty(t, f.setup.Health.Losses())
	})
}

func TestDetachedTakesOfAFileChannelHoldNoPayload(t *testing.T) {
	f := open(t, "file", nil)
	require.NoError(t, f.offer(sized(1<<20)))
	f.put(0, 1)
	c := f.consumer()
	body := weak.Make(&f.take(c, 1)[0].Body[0])
	tx := c.Detach()
	f.take(c, 1)
	require.NoError(t, c.Commit())
	runtime.GC()
	assert.Nil(t, body.Value())
	tx.Rollback()
	assert.Equal(t, sized(1<<20), f.drain())
}

func TestABacklogThatIsDeletedUnderARunningChannelIsCountedAsLost(t *testing.T) {
	lost := func(f *fixture) (events int64) {
		for _, loss := range f.setup.Health.Losses() {
			events += loss.Events
		}
		return events
	}
	for _, kind := range kinds {
		synctest.Test(t, func(t *testing.T) {
			f := open(t, kind, nil)
			f.put(0, 50)
			f.restart()
			dir := cmp.Or(f.props["dataDirs"], f.setup.StateDir)
			require.NoError(t, os.RemoveAll(dir))
			pass(2 * time.Second)

			if kind == "file" {
				killed := prepare(t, kind, nil)
				require.NoError(t, os.CopyFS(killed.props["dataDirs"], os.DirFS(dir)))
				killed.restart()
				assert.EqualValues(t, 50, lost(killed), "after a crash")
			}
			f.restart()
			assert.EqualValues(t, 50, lost(f), "after a stop of a %s channel", kind)
			assert.Zero(t, f.Fill().Events)
		})
	}
}
