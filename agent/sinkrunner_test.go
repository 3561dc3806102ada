package agent_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const syncing = oneLine + "sinks.k.type = syncing\n"

// pass lets d go by, and the agent do all that it can in that time.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestEventsReachTheSinkInBatchesWithNoDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		assert.EqualValues(t, 1, r.fake("k").opens.Load(), "it opens before there are events")
		r.put(numbers(250)...)
		assert.Equal(t, numbers(250), r.fake("k").bodies())
		counts := r.status("k").Counts
		assert.Subset(t, counts, map[string]int64{
			"BatchCompleteCount": 2, "BatchUnderflowCount": 1, "EventDrainAttemptCount": 250, "EventDrainSuccessCount": 250,
		})
		assert.Subset(t, r.status("c").Counts, map[string]int64{"EventPutAttemptCount": 250, "EventPutSuccessCount": 250, "EventTakeSuccessCount": 250})

		pass(time.Hour)
		assert.Equal(t, counts, r.status("k").Counts, "an idle sink does not poll")
	})
}

func TestASyncerSyncsOnceForWhatIsWaiting(t *testing.T) {
	for name, tc := range map[string]struct {
		bodies    []string
		writeTime time.Duration
		syncs     int64
	}{
		"all at once": {numbers(1000), 0, 1},
		"up to 50 ms": {numbers(1000), 10 * time.Millisecond, 2},
		"up to 8 MiB": {slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 17), 0, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, syncing)
				r.fake("k").onWrite.set(taking(tc.writeTime))
				r.start()
				r.put(tc.bodies...)
				pass(time.Second)
				assert.Len(t, r.fake("k").events(), len(tc.bodies))
				assert.Equal(t, tc.syncs, r.fake("k").syncs.Load())
			})
		})
	}
}

func TestAFailedTakeDoesNotRepeatWhatASyncerHasWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, syncing+"channels.c.type = fake")
		r.start()
		secondTake := r.fake("c").takes.Load() + 2
		r.fake("c").onTake.set(func() error {
			if r.fake("c").takes.Load() == secondTake {
				return errDown
			}
			return nil
		})
		r.put(numbers(250)...)
		pass(time.Second)
		assert.Equal(t, 1, r.count("k", "ChannelReadFail"))
		assert.Equal(t, 1, r.count("c", "EventTakeErrorCount"))
		assert.Equal(t, numbers(250), r.fake("k").bodies())
	})
}

func TestAFailedSyncCommitsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, syncing)
		r.fake("k").onSync.set(func() error { return errDown })
		r.start()
		r.put(numbers(250)...)
		assert.Equal(t, 250, r.held("c"))
		r.fake("k").onSync.clear()
		pass(time.Second)
		assert.Equal(t, numbers(250), r.fake("k").bodies())
	})
}

func TestASyncerThatCannotManageAllThatIsWaitingStillGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, syncing)
		k := r.fake("k")
		var synced int64
		k.onSync.set(func() error {
			batches := k.writes.Load() - synced
			synced += batches
			if batches > 2 {
				return errDown
			}
			return nil
		})
		r.start()
		r.put(numbers(1000)...)
		pass(time.Minute)
		assert.Equal(t, numbers(1000), k.bodies())

		k.onSync.clear()
		before := k.syncs.Load()
		r.put(numbers(1000)...)
		pass(time.Second)
		assert.LessOrEqual(t, k.syncs.Load()-before, int64(4), "transactions grow again")
	})
}

func TestAFailingSinkBacksOffAndIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		k := r.fake("k")
		k.goDown()
		r.start()
		for _, body := range numbers(60) {
			r.put(body)
			pass(time.Second)
		}
		// Six pauses double up to 6.3 s in all, and ten of 5 s follow.
		assert.EqualValues(t, 17, k.writes.Load(), "new events do not end a pause")
		assert.Equal(t, component.StateError, r.status("k").State)
		require.ErrorIs(t, r.status("k").Err, errDown)

		k.onWrite.clear()
		pass(5 * time.Second)
		assert.Equal(t, numbers(60), k.bodies())
		assert.Equal(t, component.StateStart, r.status("k").State)
		assert.Equal(t, []int{1, 1}, []int{r.logged("component is failing"), r.logged("component recovered")})
	})
}

func TestErrorsThatMakeNoSenseAreOrdinaryFailures(t *testing.T) {
	for _, odd := range []error{component.ErrIdle} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, oneLine)
			r.fake("k").onWrite.set(func(context.Context, []event.Event) error { return odd })
			r.start()
			r.put("a")
			assert.Equal(t, component.StateError, r.status("k").State)
			assert.Equal(t, 1, r.held("c"))
		})
	}
}

func TestASinkThatCannotOpenIsTriedAgainWithoutEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		k := r.fake("k")
		k.onOpen.set(func() error { return errDown })
		r.start()
		pass(time.Minute)
		assert.EqualValues(t, 17, k.opens.Load())
		assert.Equal(t, component.StateError, r.status("k").State)
		k.onOpen.clear()
		pass(5 * time.Second)
		assert.Equal(t, component.StateStart, r.status("k").State)
		require.NoError(t, r.stop())
		assert.EqualValues(t, 1, k.closes.Load())
	})
}

func TestAnEventThatCanNeverBeWrittenBlocksNothing(t *testing.T) {
	for _, conf := range []string{oneLine, syncing} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, conf)
			r.fake("k").onWrite.set(refusing("bad"))
			r.start()
			r.put("bad", "a", "bad", "b", "bad")
			assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
			bad := deadLetter{Headers: map[string]string{}, Body: "bad", Component: "sink k", Reason: "too odd"}
			assert.Equal(t, []deadLetter{bad, bad, bad}, r.deadLetters())
			assert.Subset(t, r.status("k").Counts, map[string]int64{"DeadLetterCount": 3, "EventDrainSuccessCount": 2})
			assert.Zero(t, r.held("c"))
		})
	}
}

func TestNothingIsDroppedOrRepeatedWhileTheDeadLetterFileFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").onWrite.set(refusing("bad"))
		r.start()
		unblock := r.blockDeadLetters()
		r.put("a", "bad", "b")
		pass(time.Minute)
		assert.Equal(t, 3, r.held("c"))
		assert.Len(t, r.status("k").Conditions, 1)
		r.put("c")
		assert.Equal(t, []string{"a", "b", "c"}, r.fake("k").bodies(), "the others still flow")

		unblock()
		pass(5 * time.Second)
		assert.Equal(t, []string{"a", "b", "c"}, r.fake("k").bodies())
		assert.Len(t, r.deadLetters(), 1)
		assert.Zero(t, r.held("c"))
	})
}

func TestHalvingFindsTheEventThatPanicsASink(t *testing.T) {
	for _, conf := range []string{oneLine, syncing} {
		for _, poison := range []string{"0", "1", "137", "249"} {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, conf)
				k := r.fake("k")
				k.onWrite.set(panickingOn(poison))
				r.start()
				r.put(numbers(250)...)
				assert.Equal(t, slices.DeleteFunc(numbers(250), func(body string) bool { return body == poison }), k.bodies())
				assert.Equal(t, []deadLetter{{Headers: map[string]string{}, Body: poison, Component: "sink k", Reason: "panic: a bug"}}, r.deadLetters())
				assert.Equal(t, 1, r.logged(panicAttr))
				assert.Equal(t, component.StateStart, r.status("k").State)
				assert.EqualValues(t, r.count("k", "RestartCount"), k.closes.Load())
			})
		}
	}
}

func TestAPanicThatDoesNotRecurDeadLettersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		k := r.fake("k")
		k.onWrite.set(func(context.Context, []event.Event) error {
			k.onWrite.clear()
			panic("once")
		})
		r.start()
		r.put("a")
		assert.Equal(t, []string{"a"}, k.bodies())
		assert.Empty(t, r.deadLetters())
	})
}

func TestASinkThatAlwaysPanicsDoesNotEmptyItsChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").onWrite.set(func(context.Context, []event.Event) error { panic("always") })
		r.start()
		r.put(numbers(1000)...)
		pass(time.Minute)
		assert.Equal(t, component.StateError, r.status("k").State)
		assert.Greater(t, r.held("c"), 950)
		assert.Len(t, r.deadLetters(), 1000-r.held("c"))
	})
}
