package agent_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const deferring = oneLine + "sinks.k.type = deferring\nsinks.k.batchSize = 2\n"

func TestDeferredBatchesAreCommittedInAnyOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, deferring)
		k := r.fake("k")
		r.start()
		r.put(numbers(6)...)
		pass(time.Minute)
		assert.Equal(t, 6, r.held("c"))
		assert.Zero(t, k.syncs.Load())

		k.finish(2, nil)
		synctest.Wait()
		assert.Equal(t, 4, r.held("c"))
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"4", "5", "0", "1", "2", "3"}, k.bodies(), "a stop has the rest finished")
		assert.Zero(t, r.held("c"))
	})
}

func TestALateFailureRollsBackTheOpenBatchesAndCountsInTheGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, withStandby+"sinks.k.type = deferring\nsinks.k.batchSize = 2")
		k := r.fake("k")
		r.start()
		r.put(numbers(6)...)
		k.finish(0, nil)
		k.finish(1, errDown)
		synctest.Wait()
		assert.Equal(t, []string{"0", "1"}, k.bodies())
		assert.Equal(t, []string{"2", "3", "4", "5"}, r.fake("standby").bodies())
		require.ErrorIs(t, r.status("k").Err, errDown)
		assert.EqualValues(t, 1, k.closes.Load())
	})
}

func TestASinkThatAlwaysFailsLateBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, deferring)
		k := r.fake("k")
		k.onWrite.set(func(context.Context, []event.Event) error {
			time.AfterFunc(time.Millisecond, func() { k.finish(0, errDown) })
			return nil
		})
		r.start()
		r.put("a")
		pass(2 * time.Minute)
		assert.Less(t, k.writes.Load(), int64(40))
		assert.True(t, r.status("k").Stuck)
	})
}

func TestOpenBatchesAreFinishedBeforeTheyBlockAChannelOrGrowOld(t *testing.T) {
	for name, crowd := range map[string]func(*harness){
		"they hold half of it":       func(r *harness) { r.put("b", "c", "d") },
		"a large batch has to wait":  func(r *harness) { r.put(numbers(9)...) },
		"ten minutes have gone past": func(*harness) { pass(10 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, deferring+"channels.c.capacity = 10")
				r.start()
				r.put("a", "a")
				require.Empty(t, r.fake("k").bodies())
				crowd(r)
				assert.Subset(t, r.fake("k").bodies(), []string{"a"})
			})
		})
	}
}

func TestABacklogDoesNotMakeEachBatchFinishAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, deferring)
		r.start()
		r.put(numbers(1000)...)
		assert.EqualValues(t, 2, r.fake("k").syncs.Load())
	})
}

func TestAPanicOnASinksGoroutineRestartsItAndFindsTheEvent(t *testing.T) {
	for _, conf := range []string{oneLine, deferring} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, conf)
			k := r.fake("k")
			k.onWrite.set(func(ctx context.Context, events []event.Event) error {
				if refusing("bad")(ctx, events) == nil {
					return nil
				}
				k.goroutines.Go(nil, func() { panic("a bug") })
				<-ctx.Done()
				return ctx.Err()
			})
			r.start()
			r.put("a", "b", "c", "bad", "d")
			pass(time.Minute)
			require.NoError(t, r.stop())
			assert.Equal(t, []string{"a", "b", "c", "d"}, k.bodies())
			assert.Equal(t, []string{"bad"}, r.deadBodies())
		})
	}
}

func TestAPanicOnAnIdleSinksGoroutineRestartsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, deferring)
		r.start()
		r.put("a", "b")
		r.fake("k").goroutines.Go(nil, func() { panic("a bug") })
		pass(10 * time.Second)
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
		assert.Equal(t, component.StateStop, r.status("k").State)
		assert.Positive(t, r.count("k", "RestartCount"))
	})
}

// The sinks store a batch only as they finish it, so each event must arrive exactly once.
func TestLateCommitsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		kind := []string{"memory", "file"}[seed%2]
		t.Run(fmt.Sprint(kind, seed), func(t *testing.T) {
			t.Parallel() // the file channel's syncs take real time
			synctest.Test(t, func(t *testing.T) {
				conf := withStandby + fmt.Sprintf("sinks.k.type = deferring\nsinks.standby.type = deferring\nsinks.k.batchSize = 3\n"+
					"sinkgroups.g.processor.type = load_balance\nchannels.c.type = %s\nchannels.c.dataDirs = %s\nchannels.c.keep-alive = 60\n", kind, t.TempDir())
				r, random := newHarness(t, conf+"channels.c.capacity = 40"), rand.New(rand.NewPCG(seed, 0))
				sinks := []*fake{r.fake("k"), r.fake("standby")}
				r.start()
				sent := 0
				for range 150 {
					switch sink, action := sinks[random.IntN(2)], random.IntN(20); {
					case action < 8:
						n := 1 + random.IntN(12)
						r.put(numbers(sent + n)[sent:]...)
						sent += n
					case action < 14:
						sink.finish(random.IntN(4), nil)
					case action < 16:
						sink.finish(random.IntN(4), errDown)
					case action < 18:
						time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
					case action < 19:
						require.NoError(t, r.reload(conf+fmt.Sprint("channels.c.capacity = ", 40+random.IntN(3))))
					default:
						require.NoError(t, r.stop())
						r.start()
					}
					synctest.Wait()
				}
				require.NoError(t, r.stop())
				require.NoError(t, r.drain())
				assert.Equal(t, slices.Sorted(slices.Values(numbers(sent))), slices.Sorted(slices.Values(append(sinks[0].bodies(), sinks[1].bodies()...))))
			})
		})
	}
}

func TestFinishedBatchesAreNotWrittenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, deferring)
		k := r.fake("k")
		r.start()
		r.put(numbers(400)...)
		k.onWrite.set(func(context.Context, []event.Event) error {
			k.onWrite.clear()
			for more := true; more; {
				more = k.finish(0, nil) // the object is complete
			}
			return errDown // and the next cannot be begun
		})
		r.put("x")
		pass(time.Minute)
		require.NoError(t, r.stop())
		assert.Len(t, k.bodies(), 401)
	})
}

func TestOneBackgroundPanicDoesNotSyncEveryBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, deferring)
		k := r.fake("k")
		r.start()
		r.put(numbers(400)...)
		k.goroutines.Go(nil, func() { panic("once") })
		pass(time.Minute)
		assert.Less(t, k.syncs.Load(), int64(20))
	})
}

func TestAMixOfFaultsLosesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			rnd := rand.New(rand.NewPCG(seed, 1))
			conf := func() string {
				return withStandby + fmt.Sprintf("sinks.k.type = %s\nsinks.k.batchSize = %d\nchannels.c.capacity = %d\n",
					[]string{"fake", "syncing", "deferring"}[rnd.IntN(3)], 1+rnd.IntN(5), 400+rnd.IntN(2))
			}
			r := newHarness(t, conf())
			k := r.fake("k")
			r.fake("standby").goDown()
			r.start()
			var sent []string
			for range 60 {
				switch rnd.IntN(14) {
				case 0:
					k.goDown()
				case 1:
					k.onWrite.clear()
				case 2:
					k.onWrite.set(rejecting(fmt.Sprint(len(sent) + 2)))
				case 3:
					k.onWrite.set(panickingOn(fmt.Sprint(len(sent) + 1)))
				case 4:
					k.finish(rnd.IntN(2), nil)
				case 5:
					k.finish(0, errDown)
				case 6:
					require.NoError(t, r.reload(conf()), seed)
				case 7:
					require.NoError(t, r.stop(), seed)
					r.start()
				case 8, 9:
					time.Sleep(time.Duration(rnd.IntN(3000)) * time.Millisecond)
				default:
					var batch []string
					for range 1 + rnd.IntN(6) {
						batch = append(batch, fmt.Sprint(len(sent)+len(batch)))
					}
					require.NoError(t, r.Put(t.Context(), "r", texts(batch...)...))
					sent = append(sent, batch...)
				}
			}
			k.onWrite.clear()
			pass(21 * time.Minute)
			assert.Zero(t, r.held("c"), "seed %d", seed)
			require.NoError(t, r.stop())
			assert.Subset(t, append(k.bodies(), r.deadBodies()...), sent, "seed %d", seed)
		})
	}
}

// startBlockedWithOpenBatch leaves the second batch with "bad" waiting for a full dead-letter
// file, and that with "a" open.
func (r *harness) startBlockedWithOpenBatch() {
	r.config.DeadLetterLimit = 1
	k := r.fake("k")
	k.onWrite.set(refusing("bad"))
	r.start()
	r.put("bad")
	r.put("bad")
	r.put("a")
	for range 2 {
		k.finish(0, nil)
		synctest.Wait()
	}
}

func TestAStopLogsAnOpenBatchOnlyIfItCannotBeCommitted(t *testing.T) {
	for syncErr, left := range map[error]int{nil: 0, errDown: 1} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, deferring)
			r.fake("k").onSync.set(func() error { return syncErr })
			r.startBlockedWithOpenBatch()
			require.NoError(t, r.stop())
			assert.Equal(t, []string{"bad", "bad"}, r.deadBodies())
			assert.Equal(t, left, r.held("c"))
			assert.Equal(t, left, r.logged("cannot commit a batch"))
		})
	}
}

func TestABatchThatFinishesDoesNotRecoverABlockedSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, deferring)
		k := r.fake("k")
		r.startBlockedWithOpenBatch()
		pass(2 * time.Minute)
		require.True(t, r.status("k").Stuck)

		require.True(t, k.finish(0, nil))
		synctest.Wait()
		assert.True(t, r.status("k").Stuck)
		assert.Zero(t, r.logged("component recovered"))

		require.NoError(t, r.stop())
		assert.Equal(t, []string{"a"}, k.bodies())
		assert.Zero(t, r.held("c"))
	})
}
