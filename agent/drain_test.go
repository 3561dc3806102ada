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

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
)

// leaveBacklog runs an agent that stops with n events in its channel.
func (r *harness) leaveBacklog(n int) {
	r.t.Helper()
	r.fake("k").goDown()
	r.start()
	r.put(numbers(n)...)
	require.NoError(r.t, r.stop())
	r.fake("k").onWrite.clear()
}

// startDrain is like start for a drain.
func (r *harness) startDrain() {
	r.t.Helper()
	r.load()
	r.runAs(r.Drain)
	synctest.Wait()
}

func (r *harness) drain() error {
	r.t.Helper()
	r.startDrain()
	return r.result()
}

func onDisk(dir string) string {
	return "channels.c.type = file\nchannels.c.minimumRequiredSpace = 1\nchannels.c.dataDirs = " + filepath.ToSlash(dir) +
		"\nchannels.c.checkpointDir = " + filepath.ToSlash(dir) + "/checkpoint\n"
}

func TestADrainDeliversTheBacklogAndOpensNoSource(t *testing.T) {
	for _, conf := range []string{oneLine, oneLine + onDisk(t.TempDir())} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, conf)
			r.leaveBacklog(500)
			r.fake("k").onWrite.set(taking(time.Minute))
			r.startDrain()
			assert.True(t, r.Status().Draining)
			require.ErrorIs(t, r.Put(t.Context(), "r", texts("late")...), agent.ErrStopped)
			require.NoError(t, r.reload(conf+"sources.r.batchSize = 7"))

			require.NoError(t, r.result())
			assert.Equal(t, numbers(500), r.fake("k").bodies())
			assert.EqualValues(t, 1, r.fake("r").opens.Load())
			assert.EqualValues(t, 2, r.fake("k").closes.Load())
			require.NoError(t, r.drain(), "with nothing to do")
			assert.Len(t, r.fake("k").events(), 500)
		})
	}
}

func TestAnInterruptedDrainSaysWhatIsLeftAndKeepsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.leaveBacklog(5)
		r.fake("k").goDown()
		r.startDrain()
		pass(10 * time.Minute)
		err := r.stop()
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, errDown)
		require.ErrorContains(t, err, "channel c still held 5 events\nsink k was failing")

		r.fake("k").onWrite.clear()
		require.NoError(t, r.drain())
		assert.Equal(t, numbers(5), r.fake("k").bodies())
	})
}

func TestADrainWaitsForSinksToCloseAndReportsOneThatCannot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").onClose.set(func() error { time.Sleep(time.Minute); return errDown })
		require.EqualError(t, r.drain(), "sink k did not close cleanly: "+errDown.Error())
	})
}

func TestADrainFailsForEventsThatNoSinkCanReach(t *testing.T) {
	const renamed = "channels = d\nchannels.d.type = memory\nsources.r.channels = d\nsinks.k.channel = d\n"
	for want, tc := range map[string]struct{ before, after string }{
		`^channel c has no sink, and still has 3 events[^\n]*$`:                      {"", renamed + "channels = c d\nsources.r.channels = c d"},
		`^no configured channel would deliver the events saved in .*c: add a[^\n]*$`: {"", renamed},
		`^no configured channel would deliver the events in .*: list it[^\n]*$`:      {onDisk(t.TempDir()), ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, oneLine+tc.before)
			r.leaveBacklog(3)
			r.write(oneLine + tc.after)
			assert.Regexp(t, want, r.drain())

			r.write(oneLine + tc.before)
			require.NoError(t, r.drain())
			assert.Equal(t, numbers(3), r.fake("k").bodies())
		})
	}
}

func TestADrainFromAMovedFileDoesNotPassForComplete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.leaveBacklog(3)
		moved := r.config.Files[0] + ".moved"
		require.NoError(t, os.Rename(r.config.Files[0], moved))
		r.config.Files = []string{moved}
		require.ErrorContains(t, r.drain(), "configuration was at another path")
	})
}

func TestAChannelMayTakeHoursToOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels.c.type = fake")
		r.fake("c").onOpen.set(func() error { time.Sleep(2 * time.Hour); return nil })
		r.start()
		pass(time.Hour)
		assert.Equal(t, []component.State{component.StateIdle, component.StateIdle}, []component.State{r.Status().State, r.status("c").State})
		assert.Positive(t, r.logged("channel is still opening"))
		r.put("a")
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
	})
}
