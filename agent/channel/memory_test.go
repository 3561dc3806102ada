package channel

import (
	"context"
	"math"
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func TestByteCapacityCountsWholeEvents(t *testing.T) {
	f := open(t, "memory", config.Properties{"byteCapacity": "1000"})
	withHeader := []event.Event{event.NewText("", map[string]string{"k": string(make([]byte, 500))})}
	require.NoError(t, f.offer(withHeader))
	require.Greater(t, f.Fill().Bytes, int64(501))
	require.ErrorIs(t, f.offer(withHeader), component.ErrFull)
	require.ErrorIs(t, f.offer(sized(1000)), component.ErrNeverFits)
	f.drain()
	require.Zero(t, f.Fill().Bytes)
}

func TestZeroMeansWhatItDoesInFlume(t *testing.T) {
	f := open(t, "memory", config.Properties{"byteCapacity": "0", "capacity": "0"})
	require.Equal(t, component.Fill{Capacity: 100_000}, f.Fill())
	require.NoError(t, f.Reserve(t.Context(), component.Size{Events: 1, Bytes: 2 * sharedBytes}, 0))
}

func TestAStuckChannelLeavesTheOthersAShareOfMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck, other := open(t, "memory", nil), prepare(t, "memory", nil)
		other.types = stuck.types
		other.restart()
		quarter := component.Size{Bytes: sharedBytes / 4}
		for range 3 {
			require.NoError(t, stuck.Reserve(t.Context(), quarter, 0))
		}
		require.ErrorIs(t, stuck.offer(sized(1)), component.ErrFull)
		require.NoError(t, other.Reserve(t.Context(), quarter, 0))

		waiting := other.await(t.Context(), quarter, time.Hour)
		require.Empty(t, waiting)
		stuck.Unreserve(quarter)
		require.NoError(t, <-waiting)
	})
}

func TestTheMemoryChannelAllocatesNothingInSteadyState(t *testing.T) {
	f := open(t, "memory", config.Properties{"capacity": "2000000000"})
	c, events := f.consumer(), numbered(0, 100)
	require.Zero(t, testing.AllocsPerRun(1000, func() {
		_ = f.offer(events)
		_, _ = c.Take(100, math.MaxInt)
		_ = c.Commit()
	}))
	require.Zero(t, f.Fill().Events)
}

func TestCommittedEventsAreLetGo(t *testing.T) {
	f := open(t, "memory", nil)
	c, events := f.consumer(), sized(1000)
	body := weak.Make(&events[0].Body[0])
	require.NoError(t, f.offer(events))
	clear(events)
	f.take(c, 1)
	c.Rollback()
	f.take(c, 1)
	require.NoError(t, c.Commit())
	runtime.GC()
	require.Nil(t, body.Value())
	c.Close()
}

func TestASaveGoesOnlyOnceItIsCommitted(t *testing.T) {
	for _, next := range kinds {
		t.Run("restarted as "+next, func(t *testing.T) {
			before := open(t, "memory", nil)
			before.put(0, 50)
			require.NoError(t, before.Close(context.Background()))
			require.Contains(t, before.logs.String(), "events=50")

			f := prepare(t, next, nil)
			f.setup.StateDir = before.setup.StateDir
			f.restart()
			f.put(50, 60)
			c := f.consumer()
			require.Equal(t, numbered(0, 55), f.take(c, 55))
			require.True(t, f.hasSave())
			require.NoError(t, c.Commit())
			require.Eventually(t, func() bool { return !f.hasSave() }, time.Minute, 10*time.Millisecond)
			require.Equal(t, numbered(55, 60), f.drain())
		})
	}
}

func TestEventsThatCannotBeSavedStayInMemory(t *testing.T) {
	f := open(t, "memory", nil)
	f.put(0, 50)
	require.NoError(t, os.WriteFile(f.setup.StateDir, nil, 0o600))
	require.ErrorContains(t, f.Close(context.Background()), "cannot save 50 events")
	require.NoError(t, os.Remove(f.setup.StateDir))
	require.NoError(t, f.Open(t.Context()))
	require.Equal(t, numbered(0, 50), f.drain())
}

func TestAStateDirectoryThatIsALinkIsKept(t *testing.T) {
	f := prepare(t, "memory", nil)
	if err := os.Symlink(t.TempDir(), f.setup.StateDir); err != nil {
		t.Skip("cannot make a symbolic link:", err)
	}
	f.restart()
	f.put(0, 50)
	f.restart()
	require.Equal(t, numbered(0, 50), f.drain())
}
