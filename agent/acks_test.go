package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
)

const twoSinks = oneLine + `
channels = c d
sinks = k l
sources.r.channels = c d
channels.d.type = memory
sinks.l.type = fake
sinks.l.channel = d
`

// A history is the order in which acknowledgements and other things happened.
type history struct {
	mu     sync.Mutex
	events []string
}

func (h *history) add(what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, what)
}

func (h *history) all() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.events)
}

func (r *harness) putAcked(h *history, skipDisk bool, bodies ...string) {
	r.t.Helper()
	require.NoError(r.t, r.fake("r").output().PutAcked(r.t.Context(), texts(bodies...), component.Ack{SkipDisk: skipDisk, Done: func(err error) {
		if err != nil {
			h.add("discarded")
		} else {
			h.add("safe")
		}
	}}))
	synctest.Wait()
}

func TestABatchIsSafeOnceEveryRequiredChannelHasDeliveredOrSavedIt(t *testing.T) {
	for keys, waits := range map[string]bool{
		"":                                true,
		"channels.d.capacity = 2":         true,
		"sources.r.selector.optional = d": false,
		"channels.d.type = file\nchannels.d.dataDirs = " + t.TempDir(): false,
	} {
		synctest.Test(t, func(t *testing.T) {
			r, h := newHarness(t, twoSinks+keys), new(history)
			r.fake("l").goDown()
			r.start()
			r.putAcked(h, false, "a", "b")
			assert.Equal(t, waits, len(h.all()) == 0, keys)
			pass(1300 * time.Millisecond)
			assert.Equal(t, []string{"safe"}, h.all(), keys)
		})
	}
}

func TestABatchThatIsSplitIsSafeOnlyAsAWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h := newHarness(t, oneLine+"channels.c.capacity = 2"), new(history)
		r.fake("k").onWrite.set(taking(time.Minute))
		r.start()
		r.putAcked(h, true, "a", "b", "c", "d")
		assert.Empty(t, h.all())
		pass(time.Minute)
		assert.Equal(t, []string{"safe"}, h.all())
	})
}

func TestDroppedAndDeadLetteredEventsAreSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h := newHarness(t, intercepted), new(history)
		r.fake("k").onWrite.set(refusing("bad"))
		r.start()
		r.putAcked(h, true, "-dropped", "-secret", "bad")
		r.putAcked(h, true)
		assert.Equal(t, []string{"safe", "safe"}, h.all())
		assert.Equal(t, []string{"-secret", "bad"}, r.deadBodies())
	})
}

func TestASourceClosesAfterItsLastAcknowledgement(t *testing.T) {
	for name, tc := range map[string]struct {
		skipDisk bool
		end      func(*harness) error
		want     []string
	}{
		"a stop":                {false, (*harness).stop, []string{"safe", "closed"}},
		"a stop, with no disk":  {true, (*harness).stop, []string{"discarded", "closed"}},
		"a new source":          {false, func(r *harness) error { return r.reload(oneLine + "sources.r.batchSize = 5") }, []string{"safe", "closed"}},
		"a new channel":         {true, func(r *harness) error { return r.reload(oneLine + "channels.c.capacity = 5") }, []string{"discarded", "closed"}},
		"a new source, waiting": {true, func(r *harness) error { return r.reload(oneLine + "sources.r.batchSize = 5") }, []string{"closed"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, h := newHarness(t, oneLine), new(history)
				r.fake("k").goDown()
				r.fake("r").onClose.set(func() error { h.add("closed"); return nil })
				r.start()
				r.putAcked(h, tc.skipDisk, "a")
				require.NoError(t, tc.end(r))
				assert.Equal(t, tc.want, h.all())
				assert.Equal(t, r.fake("r").opens.Load()-1, r.fake("r").resumes.Load())
			})
		})
	}
}

func TestAPanicInAnAcknowledgementRestartsOnlyTheSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		require.NoError(t, r.fake("r").output().PutAcked(t.Context(), texts("a"), component.Ack{Done: func(error) { panic("a bug") }}))
		pass(time.Second)
		assert.Equal(t, []int{1, 0, 0}, []int{r.count("r", "RestartCount"), r.count("c", "RestartCount"), r.count("k", "RestartCount")})
	})
}

func TestASourceLearnsItsShareOfTheStopTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.config.StopTimeout = 100 * time.Second
		r.fake("r").onRun.set(func(ctx context.Context, _ component.Output) error {
			later, cancel := component.Outlive(ctx, 1)
			defer cancel()
			<-later.Done()
			return nil
		})
		r.start()
		took, err := r.timeStop()
		require.NoError(t, err)
		assert.Equal(t, 27*time.Second, took)
	})
}

// A slowSaver is a channel whose Close saves one event a second, until it stalls.
type slowSaver struct {
	pit
	unsaved  *atomic.Int64
	stallsAt int64
}

func (s slowSaver) Fill() component.Fill { return component.Fill{Unsaved: s.unsaved.Load()} }

func (s slowSaver) Close(context.Context) error {
	for s.unsaved.Load() > 0 {
		time.Sleep(time.Second)
		if s.unsaved.Add(-1) == s.stallsAt {
			time.Sleep(time.Hour)
		}
	}
	return nil
}

func TestAStopWaitsForASaveAsLongAsItMakesProgress(t *testing.T) {
	for _, stallsAt := range []int64{-1, 100} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, oneLine+"channels.c.type = slow")
			saver := slowSaver{unsaved: new(atomic.Int64), stallsAt: stallsAt}
			saver.unsaved.Store(300)
			r.config.Registry.Channels.Add("slow", func() component.Channel { return saver })
			r.start()
			took, err := r.timeStop()
			assert.Equal(t, stallsAt > 0, err != nil)
			assert.InDelta(t, 265, took.Seconds(), 35)
			pass(2 * time.Hour)
		})
	}
}

func TestAStopThatCannotSaveKeepsTryingTheSinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").goDown()
		r.start()
		require.NoError(t, os.WriteFile(filepath.Join(r.ownDir(), "channels"), nil, 0o600))
		r.put("a")
		pass(1500 * time.Millisecond)
		require.Len(t, r.status("c").Conditions, 1)
		assert.Equal(t, component.Degraded, r.status("c").Conditions[0].Severity)

		time.AfterFunc(3*time.Second, r.fake("k").onWrite.clear)
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
	})
}

func TestADeletedStateDirectoryComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		require.NoError(t, os.RemoveAll(r.config.StateDir))
		pass(3 * time.Second)
		r.makeDeadLetters("a")
		_, err := r.replayFromOutside(t.Context(), agent.ReplayOptions{})
		require.NoError(t, err)
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
		assert.EqualValues(t, 1, r.fake("k").opens.Load(), "the running agent did the replay")
	})
}
