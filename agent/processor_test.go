package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// fanOut has two channels and no sinks.
const fanOut = `
sources = r
channels = c d
sources.r.type = fake
sources.r.channels = d c
channels.c.type = memory
channels.d.type = memory
channels.d.capacity = 2
`

const intercepted = oneLine + `
sources.r.interceptors = i
sources.r.interceptors.i.type = scripted
`

const multiplexed = oneLine + `
channels = c d
sinks = k l
channels.d.type = memory
sinks.l.type = fake
sinks.l.channel = d
sources.r.channels = c d
sources.r.selector.type = multiplexing
sources.r.selector.header = to
sources.r.selector.mapping.c = c
sources.r.selector.mapping.d = d
sources.r.selector.mapping.both = c d
`

func to(channel, body string) event.Event {
	return event.NewText(body, map[string]string{"to": channel})
}

func TestInterceptorsChangeAndDropEventsWithoutTouchingNeighbours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted)
		r.start()
		var want []event.Event
		for range 2 { // the second batch has space reserved for its headers
			require.NoError(t, r.Put(t.Context(), "r", to("x", "a"), to("y", "-dropped"), event.NewText("b", nil)))
			want = append(want,
				event.Event{Body: []byte("a"), Headers: event.Headers{{Key: "to", Value: "x"}, {Key: "seen", Value: "a"}, {Key: "twice", Value: "yes"}}},
				event.NewText("b", map[string]string{"seen": "b", "twice": "yes"}))
		}
		synctest.Wait()
		assert.Equal(t, want, r.fake("k").events())
		assert.Equal(t, 6, r.count("r", "EventAcceptedCount"), "a dropped event counts as accepted")
	})
}

func TestAnEventThatPanicsAnInterceptorIsDeadLetteredAsItArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted)
		r.start()
		require.NoError(t, r.Put(t.Context(), "r", to("x", "a"), to("y", "panic"), to("z", "b")))
		synctest.Wait()
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
		assert.Equal(t, []deadLetter{{
			Headers: map[string]string{"to": "y"}, Body: "panic", Component: "source r", Reason: "interceptor i: panic: a bug",
		}}, r.deadLetters())
		assert.Equal(t, 1, r.count("r", "DeadLetterCount"))
		assert.Equal(t, 1, r.logged(panicAttr))
	})
}

func TestAnEventThatAnInterceptorWithholdsIsDeadLettered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted)
		r.start()
		r.put("a", "-secret", "-dropped", "b")
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
		assert.Equal(t, []string{"-secret"}, r.deadBodies())
		assert.Zero(t, r.logged(panicAttr))
	})
}

func TestASourceIsDegradedWhileEveryEventFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted)
		r.start()
		bad := slices.Repeat([]string{"-secret"}, 99)
		r.put(slices.Concat(bad, []string{"-secret", "a"})...)
		r.put(bad...)
		assert.Empty(t, r.problems())
		r.put("-secret")
		assert.Equal(t, []string{"r every_event_fails"}, r.problems())
		r.put("a")
		r.put(bad...)
		assert.Empty(t, r.problems())
	})
}

func TestAnEventThatBreaksASelectorIsDeadLettered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"sources.r.selector.type = scripted")
		r.start()
		r.put("panic", "a", "astray", "b")
		r.put("panic")
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
		letters := r.deadLetters()
		require.Len(t, letters, 3)
		assert.Contains(t, letters[1].Reason, "index 7")
		assert.Zero(t, r.count("r", "EventUnroutedCount"))
	})
}

func TestABatchIsRefusedWholeIfItsBadEventCannotBeDeadLettered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted+"channels.c.capacity = 2")
		r.start()
		unblock := r.blockDeadLetters()
		require.ErrorContains(t, r.Put(t.Context(), "r", texts("a", "panic", "b")...), "cannot dead-letter an event")
		unblock()
		r.put("a", "panic", "b")
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
	})
}

func TestAFullChannelPutsNoDuplicatesInTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, fanOut+"channels.c.capacity = 4")
		r.start()
		r.put("a", "b")
		for range 3 {
			began := time.Now()
			err := r.Put(t.Context(), "r", texts("c", "d")...)
			require.ErrorIs(t, err, component.ErrFull)
			assert.ErrorContains(t, err, "channel d", "the reservation in c was released")
			assert.Equal(t, 3*time.Second, time.Since(began))
		}
		assert.Equal(t, 2, r.held("c"))
		assert.Equal(t, 3, r.count("r", "ChannelWriteFail"))
		assert.Equal(t, 1, r.logged("a channel is full"))
	})
}

func TestOneKeepAliveCoversAllChannels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+fanOut+"channels.c.capacity = 2")
		r.fake("k").onWrite.set(taking(2 * time.Second))
		r.start()
		r.put("a", "b")
		began := time.Now()
		require.ErrorContains(t, r.Put(t.Context(), "r", texts("c")...), "channel d")
		assert.Equal(t, 3*time.Second, time.Since(began), "two seconds for c leave one for d")
	})
}

func TestAChannelThatCannotReserveIsWrittenFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, fanOut+"channels.d.type = fake")
		r.fake("d").goDown()
		r.start()
		require.ErrorIs(t, r.Put(t.Context(), "r", texts("a")...), errDown)
		assert.Zero(t, r.held("c"))
	})
}

func TestAnOptionalChannelNeitherDelaysNorFailsAPut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, fanOut+"sources.r.selector.optional = d")
		r.start()
		began := time.Now()
		r.put("a", "b")
		r.put("c")
		assert.Zero(t, time.Since(began))
		assert.Equal(t, []int{3, 2}, []int{r.held("c"), r.held("d")})
		assert.Equal(t, 1, r.count("r", "OptionalMissCount"))
		assert.Equal(t, 1, r.logged("loss=optional_channel"))
	})
}

func TestASmallOptionalChannelGetsTheStartOfALargeBatch(t *testing.T) {
	for _, capacity := range []int{1, 50, 250, 999} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, fmt.Sprint(fanOut, "sources.r.selector.optional = d\nchannels.c.capacity = 1000\nchannels.d.capacity = ", capacity))
			r.start()
			r.put(make([]string, 1000)...)
			assert.Equal(t, []int{1000, capacity}, []int{r.held("c"), r.held("d")})
			assert.Equal(t, 1000-capacity, r.count("r", "OptionalMissCount"))
			assert.Equal(t, 1000, r.count("d", "EventPutAttemptCount"))
		})
	}
}

func TestAnOptionalChannelWithFewFreeBytesGetsTheStartOfABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, fanOut+"sources.r.selector.optional = d\nchannels.c.capacity = 1000\nchannels.d.capacity = 1000\nchannels.d.byteCapacity = 20000")
		r.start()
		r.put(slices.Repeat([]string{strings.Repeat("x", 1000)}, 100)...)
		assert.InDelta(t, 14, r.held("d"), 6)
		assert.Equal(t, 100-r.held("d"), r.count("r", "OptionalMissCount"))
	})
}

func TestEachChannelGetsItsShareInOrderAndUnroutedEventsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, multiplexed+"sources.r.selector.optional.c = d")
		r.start()
		require.NoError(t, r.Put(t.Context(), "r", to("d", "1"), to("d", "2"), to("both", "3"), to("", "4"), to("c", "5")))
		require.NoError(t, r.Put(t.Context(), "r", to("elsewhere", "6")))
		synctest.Wait()
		assert.Equal(t, []string{"3", "5"}, r.fake("k").bodies())
		assert.Equal(t, []string{"1", "2", "3", "5"}, r.fake("l").bodies())
		assert.Equal(t, 2, r.count("r", "EventUnroutedCount"))
		assert.Equal(t, 2, r.logged("loss=unrouted"))
	})
}

func TestASmallShareDoesNotKeepItsBatchInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, multiplexed)
		r.start()
		small, large := to("c", "small"), to("d", strings.Repeat("x", 100))
		require.NoError(t, r.fake("r").output().Put(t.Context(), []event.Event{small, large}))
		synctest.Wait()
		assert.Equal(t, small, r.fake("k").events()[0])
		assert.NotSame(t, &small.Body[0], &r.fake("k").events()[0].Body[0])
		assert.Same(t, &large.Body[0], &r.fake("l").events()[0].Body[0])
	})
}

func TestWhatLittleAFilterKeepsIsCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted)
		r.start()
		events := texts("kept", strings.Repeat("-", 100))
		body := events[0].Body
		require.NoError(t, r.fake("r").output().Put(t.Context(), events))
		synctest.Wait()
		assert.NotSame(t, &body[0], &r.fake("k").events()[0].Body[0])
	})
}

func TestPutWaitOutlastsAFullChannelAndInterceptsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted+"channels.c.capacity = 2\nchannels.c.keep-alive = 0")
		r.fake("k").onWrite.set(taking(time.Minute))
		r.start()
		r.put("a", "b")
		require.NoError(t, r.fake("r").output().PutWait(t.Context(), texts("c", "d")))
		assert.EqualValues(t, 4, r.fake("script").writes.Load())
		assert.Equal(t, 4, r.count("r", "EventReceivedCount"))

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		require.ErrorIs(t, r.fake("r").output().PutWait(ctx, texts("e")), context.DeadlineExceeded)
	})
}

func TestPutWaitDoesNotRepeatWhatAChannelHasStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, fanOut+"channels.c.type = fake\nchannels.d.type = fake")
		r.fake("d").goDown()
		time.AfterFunc(time.Minute, r.fake("d").onWrite.clear)
		r.start()
		require.NoError(t, r.fake("r").output().PutWait(t.Context(), texts("a")))
		assert.Equal(t, []int{1, 1}, []int{r.held("c"), r.held("d")})
	})
}

func TestPutWaitSplitsWhatCannotFitAndDeadLettersWhatNeverWill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels.c.capacity = 10\nchannels.c.byteCapacity = 2000")
		r.start()
		huge := strings.Repeat("x", 3000)
		events := texts(numbers(95)...)
		require.NoError(t, r.fake("r").output().PutWait(t.Context(), append(events[:40:40], append(texts(huge), events[40:]...)...)))
		synctest.Wait()
		assert.Equal(t, numbers(95), r.fake("k").bodies())
		letters := r.deadLetters()
		require.Len(t, letters, 1)
		assert.Equal(t, huge, letters[0].Body)
		assert.Contains(t, letters[0].Reason, "can never fit")
	})
}

// A pit is a channel that keeps nothing, so that it allocates nothing.
type pit struct{ component.Channel }

func (pit) Keys() []config.Key                                                           { return nil }
func (pit) Open(context.Context) error                                                   { return nil }
func (pit) Put(context.Context, []event.Event, component.Size, *component.Receipt) error { return nil }
func (pit) Fill() component.Fill                                                         { return component.Fill{} }
func (pit) Flush()                                                                       {}
func (pit) Close(context.Context) error                                                  { return nil }
func (pit) KeepAlive() time.Duration                                                     { return time.Second }
func (pit) Reserve(context.Context, component.Size, time.Duration) error                 { return nil }
func (pit) Unreserve(component.Size)                                                     {}

func TestAllocationsDoNotGrowWithTheBatch(t *testing.T) {
	const toPit = "sources = r\nchannels = c\nsources.r.type = fake\nsources.r.channels = c\nchannels.c.type = pit\n"
	for name, tc := range map[string]struct {
		conf string
		want float64
	}{
		"plain":       {toPit, 0},
		"intercepted": {toPit + "sources.r.interceptors = i\nsources.r.interceptors.i.type = scripted", 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, tc.conf)
				r.config.Registry.Channels.Add("pit", func() component.Channel { return pit{} })
				r.start()
				out, ctx := r.fake("r").output(), t.Context()
				original, events := texts(numbers(100)...), make([]event.Event, 100)
				assert.InDelta(t, tc.want, testing.AllocsPerRun(100, func() {
					copy(events, original)
					_ = out.Put(ctx, events) // the count below tells
				}), 0)
				assert.Equal(t, 101*100, r.count("c", "EventPutSuccessCount"))
			})
		})
	}
}

func TestAFullChannelDoesNotFillOneThatCannotReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, twoSinks+"channels.c.type = fake\nchannels.d.capacity = 1")
		r.fake("l").goDown()
		r.start()
		r.put("a")
		for range 50 {
			require.Error(t, r.Put(t.Context(), "r", texts("b")...))
		}
		assert.Len(t, r.fake("k").bodies(), 1)
	})
}

func TestABatchTooLargeForTheSharedBudgetIsSplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conf := oneLine + "channels = c c1 c2 c3 c4 c5 c6 c7\nsources.r.channels = c c1 c2 c3 c4 c5 c6 c7\nsinks = k k1 k2 k3 k4 k5 k6 k7\n"
		for i := 1; i < 8; i++ {
			conf += fmt.Sprintf("channels.c%d.type = memory\nsinks.k%d.type = fake\nsinks.k%d.channel = c%d\n", i, i, i, i)
		}
		r := newHarness(t, conf)
		r.start()
		body := []byte(strings.Repeat("x", 1<<20))
		var events []event.Event
		for range 33 {
			events = append(events, event.Event{Body: body})
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		assert.NoError(t, r.fake("r").output().PutWait(ctx, events))
	})
}
