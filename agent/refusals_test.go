package agent_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const oneByOne = oneLine + "sinks.k.batchSize = 1\n"

// rejecting makes a sink's destination refuse every event whose body is not good.
func rejecting(good ...string) func(context.Context, []event.Event) error {
	return func(context.Context, []event.Event) error {
		return &refusalError{
			Refusal: component.Refusal{Err: errors.New("status 400"), ByDestination: true},
			matches: func(e event.Event) bool { return !slices.Contains(good, string(e.Body)) },
		}
	}
}

func TestARefusedEventIsDeadLetteredOnceAnotherIsAccepted(t *testing.T) {
	for _, conf := range []string{oneLine, oneByOne, syncing} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, conf)
			r.fake("k").onWrite.set(rejecting("a", "b"))
			r.start()
			r.put("a")
			r.put("bad")
			pass(time.Minute)
			assert.Empty(t, r.deadLetters())
			assert.Equal(t, 1, r.held("c"))
			assert.Equal(t, component.StateStart, r.status("k").State)
			assert.Len(t, r.status("k").Conditions, 1)

			r.put("b")
			assert.Equal(t, []deadLetter{{Headers: map[string]string{}, Body: "bad", Component: "sink k", Reason: "status 400"}}, r.deadLetters())
			assert.Zero(t, r.held("c"))
			assert.Empty(t, r.status("k").Conditions)
		})
	}
}

func TestADestinationThatRefusesEverythingEmptiesNoChannel(t *testing.T) {
	t.Parallel()
	for _, conf := range []string{oneLine, oneByOne, syncing, deferring, oneByOne + "channels.c.capacity = 50"} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, conf)
			r.fake("k").onWrite.set(rejecting())
			r.start()
			var err error
			for err == nil {
				err = r.Put(t.Context(), "r", texts(numbers(50)...)...)
			}
			held := r.held("c")
			pass(70 * time.Second)
			assert.True(t, r.status("k").Stuck, conf)
			require.ErrorContains(t, r.status("k").Err, "status 400")

			r.fake("k").onWrite.clear()
			pass(time.Minute)
			require.NoError(t, r.stop())
			assert.Empty(t, r.deadLetters())
			assert.Len(t, r.fake("k").bodies(), held)
		})
	}
}

func TestADestinationThatIsFixedDuringAnAttemptLosesNothingToTheDeadLetterFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneByOne)
		k := r.fake("k")
		k.onWrite.set(func(ctx context.Context, events []event.Event) error {
			if k.writes.Load() > 250 {
				return nil
			}
			return rejecting()(ctx, events)
		})
		r.start()
		r.put(numbers(500)...)
		pass(time.Minute)
		assert.Empty(t, r.deadLetters())
		assert.ElementsMatch(t, numbers(500), k.bodies())
	})
}

func TestALongRunOfRefusedEventsBlocksNothing(t *testing.T) {
	t.Parallel()
	for _, conf := range []string{oneLine, oneByOne} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, conf)
			r.fake("k").onWrite.set(rejecting("good"))
			r.start()
			r.put(append(numbers(900), "good")...)
			pass(time.Minute)
			assert.Equal(t, []string{"good"}, r.fake("k").bodies())
			assert.Equal(t, numbers(900), r.deadBodies())
			assert.Equal(t, component.StateStart, r.status("k").State)
		})
	}
}

func TestAGroupMovesOnFromADestinationThatRefusesEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, withStandby+"sinks.k.batchSize = 1")
		r.fake("k").onWrite.set(rejecting())
		r.start()
		r.put(numbers(150)...)
		assert.Equal(t, numbers(150), r.fake("standby").bodies())
		pass(time.Hour)
		r.put("later")
		assert.Len(t, r.fake("standby").bodies(), 151, "a failing sink holds none back")
		assert.Empty(t, r.deadLetters())
	})
}

func TestADrainEndsOnARefusedEventOnlyIfOthersWereAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneByOne)
		r.fake("k").goDown()
		r.start()
		r.put("a", "bad")
		require.NoError(t, r.stop())

		r.fake("k").onWrite.set(rejecting())
		r.load()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorContains(t, r.Drain(ctx), "still held 2 events")

		r.fake("k").onWrite.set(rejecting("a"))
		require.NoError(t, r.drain())
		assert.Equal(t, []string{"bad"}, r.deadBodies())
	})
}

func TestASourcesDeadLettersGoOnFromWhereTheyLeft(t *testing.T) {
	const scripted = "sources.r.interceptors = i\nsources.r.interceptors.i.type = scripted\n"
	large := string(slices.Repeat([]byte("x"), 2000))
	eachWayToReplay(t, twoSinks+scripted+"channels.d.byteCapacity = 1000", func(r *harness, replay replayer) {
		t := r.t
		require.NoError(t, r.fake("r").output().PutWait(t.Context(), texts("-secret", large, "panic")))
		synctest.Wait()
		require.Len(t, r.deadLetters(), 3)
		require.NoError(t, r.reload(twoSinks+scripted))
		report, err := replay(t.Context(), agent.ReplayOptions{Sources: []string{"r"}})
		require.ErrorContains(t, err, "source r refused 2 dead letters again")
		assert.Equal(t, []agent.ComponentReplay{{Name: "r", Letters: 3, Delivered: 1}}, report.Sources)

		require.NoError(t, r.stop())
		r.write(twoSinks)
		r.start()
		_, err = replay(t.Context(), agent.ReplayOptions{})
		require.NoError(t, err)
		require.NoError(t, r.stop())
		require.NoError(t, r.drain())
		assert.Equal(t, []string{large, "-secret", "panic"}, r.fake("k").bodies())
		assert.Equal(t, []string{large, "-secret", "panic"}, r.fake("l").bodies())
		assert.Empty(t, r.deadLetters())
	})
}

func TestASecondRunOfRefusalsDeadLettersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneByOne)
		k := r.fake("k")
		k.onWrite.set(func(ctx context.Context, events []event.Event) error {
			if n := k.writes.Load(); n > 650 && n < 1200 {
				return nil
			}
			return rejecting()(ctx, events)
		})
		r.start()
		r.put(numbers(1000)...)
		pass(time.Minute)
		assert.Empty(t, r.deadLetters())
	})
}
