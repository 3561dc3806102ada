package agent_test

import (
	"context"
	"os"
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

func refusingAll(context.Context, []event.Event) error {
	return &refusalError{Refusal: component.Refusal{Err: errDown}, matches: func(event.Event) bool { return true }}
}

// makeDeadLetters has the running agent's sink k dead-letter bodies.
func (r *harness) makeDeadLetters(bodies ...string) {
	r.t.Helper()
	r.fake("k").onWrite.set(refusingAll)
	r.put(bodies...)
	r.fake("k").onWrite.clear()
}

func (r *harness) deadBodies() (bodies []string) {
	for _, l := range r.deadLetters() {
		bodies = append(bodies, l.Body)
	}
	return bodies
}

// A replayer replays the dead letters of a harness's running agent.
type replayer func(context.Context, agent.ReplayOptions) (agent.ReplayReport, error)

func (r *harness) replayFromOutside(ctx context.Context, opts agent.ReplayOptions) (agent.ReplayReport, error) {
	return agent.Replay(ctx, r.config, opts)
}

// eachWayToReplay runs test with an agent that is running until it first replays.
func eachWayToReplay(t *testing.T, conf string, test func(*harness, replayer)) {
	t.Helper()
	for name, way := range map[string]func(*harness) replayer{
		"embedded": func(r *harness) replayer {
			return func(ctx context.Context, opts agent.ReplayOptions) (agent.ReplayReport, error) {
				return r.Replay(ctx, opts)
			}
		},
		"running": func(r *harness) replayer { return r.replayFromOutside },
		"stopped": func(r *harness) replayer {
			return func(ctx context.Context, opts agent.ReplayOptions) (agent.ReplayReport, error) {
				require.NoError(r.t, r.stop())
				return r.replayFromOutside(ctx, opts)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, conf)
				r.start()
				test(r, way(r))
			})
		})
	}
}

func TestAReplayReachesOnlyTheDeadLettersOwnSinkAndKeepsWhatFailsAgain(t *testing.T) {
	conf := withStandby + "sinks.k.type = syncing\nsinks.k.batchSize = 2"
	eachWayToReplay(t, conf, func(r *harness, replay replayer) {
		t := r.t
		r.makeDeadLetters("a", "bad", "b", "b", "bad", "c")
		r.fake("k").onWrite.set(refusing("bad"))
		report, err := replay(t.Context(), agent.ReplayOptions{})
		require.EqualError(t, err, "sink k refused 2 dead letters again; first reason: too odd")
		assert.Equal(t, []agent.ComponentReplay{{Name: "k", Letters: 6, Delivered: 4}}, report.Sinks)
		assert.Equal(t, []string{"bad", "bad"}, r.deadBodies())

		r.fake("k").goDown()
		_, err = replay(t.Context(), agent.ReplayOptions{})
		require.EqualError(t, err, "sink k: "+errDown.Error())

		r.fake("k").onWrite.clear()
		_, err = replay(t.Context(), agent.ReplayOptions{})
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b", "b", "c", "bad", "bad"}, r.fake("k").bodies())
		assert.Zero(t, r.fake("standby").writes.Load())
		assert.NoFileExists(t, r.deadLetterFile())
	})
}

func TestAnInterruptedReplayLosesAndRepeatsNothing(t *testing.T) {
	eachWayToReplay(t, oneLine+"sinks.k.batchSize = 10", func(r *harness, replay replayer) {
		t := r.t
		r.makeDeadLetters(numbers(100)...)
		r.fake("k").onWrite.set(taking(time.Second))
		ctx, cancel := context.WithTimeout(t.Context(), 4500*time.Millisecond)
		defer cancel()
		report, err := replay(ctx, agent.ReplayOptions{})
		require.ErrorContains(t, err, "interrupted")
		assert.Len(t, r.fake("k").bodies(), int(report.Sinks[0].Delivered))
		assert.Equal(t, numbers(100), slices.Concat(r.fake("k").bodies(), r.deadBodies()))

		var last [2]int64
		_, err = replay(t.Context(), agent.ReplayOptions{Progress: func(tried, total int64) { last = [2]int64{tried, total} }})
		require.NoError(t, err)
		assert.Equal(t, numbers(100), r.fake("k").bodies())
		assert.Positive(t, last[0])
		assert.Equal(t, 100-report.Sinks[0].Delivered, last[1])
	})
}

func TestAReplayKeepsDeadLettersThatStillCauseAPanic(t *testing.T) {
	eachWayToReplay(t, oneLine, func(r *harness, replay replayer) {
		t := r.t
		r.makeDeadLetters("a", "bad", "bad", "b")
		r.fake("k").onWrite.set(panickingOn("bad"))
		_, err := replay(t.Context(), agent.ReplayOptions{})
		require.ErrorContains(t, err, "panic: a bug")
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
		assert.Equal(t, []string{"bad", "bad"}, r.deadBodies())
	})
}

func TestAReplayLeavesTheDeadLettersOfOtherSinks(t *testing.T) {
	eachWayToReplay(t, withStandby, func(r *harness, replay replayer) {
		t := r.t
		r.makeDeadLetters("a")
		report, err := replay(t.Context(), agent.ReplayOptions{Sinks: []string{"standby"}})
		require.NoError(t, err)
		assert.Empty(t, report.Sinks)
		_, err = replay(t.Context(), agent.ReplayOptions{Sinks: []string{"gone"}})
		require.EqualError(t, err, `agent a has no sink "gone"; it has k, standby`)
		assert.Equal(t, []string{"a"}, r.deadBodies())
	})
}

func TestAStopDuringAReplayRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"sinks.k.batchSize = 10")
		r.start()
		r.makeDeadLetters(numbers(100)...)
		r.fake("k").onWrite.set(taking(time.Second))
		time.AfterFunc(4500*time.Millisecond, r.cancel)
		_, err := r.replayFromOutside(t.Context(), agent.ReplayOptions{})
		require.Error(t, err)
		require.NoError(t, r.result())
		assert.Equal(t, numbers(100), slices.Concat(r.fake("k").bodies(), r.deadBodies()))
	})
}

func TestVersion1DeadLettersAreReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		require.NoError(t, os.CopyFS(r.ownDir(), os.DirFS("testdata/replay-v1")))
		assert.EqualValues(t, 3, r.Status().DeadLetters.Events)
		report, err := r.replayFromOutside(t.Context(), agent.ReplayOptions{})
		require.NoError(t, err)
		synctest.Wait()
		assert.Equal(t, []agent.ComponentReplay{{Name: "r", Letters: 1, Delivered: 1}}, report.Sources)
		assert.Equal(t, event.NewText("hello", map[string]string{"host": "web-01"}), r.fake("k").events()[0])
		assert.Len(t, r.fake("k").events(), 2)
		assert.EqualValues(t, 1, r.Status().DeadLetters.Events, "the invalid line")
	})
}

func TestAtTheLimitASinkWaitsUntilAReplayFreesSpace(t *testing.T) {
	for _, conf := range []string{oneLine, withStandby + "sinkgroups.g.processor.maxpenalty = 3600000"} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, conf)
			r.config.DeadLetterLimit = 1
			r.start()
			r.makeDeadLetters("old")
			r.fake("k").onWrite.set(refusing("bad"))
			r.put("a", "bad", "b")
			pass(5 * time.Minute)
			assert.Equal(t, 3, r.held("c"))
			assert.True(t, r.status("k").Stuck)
			require.ErrorContains(t, r.status("k").Err, "the dead-letter file is full")
			assert.Contains(t, r.Status().Problems()[0].Summary, "dead-letter")

			_, err := r.replayFromOutside(t.Context(), agent.ReplayOptions{})
			require.NoError(t, err)
			pass(time.Second)
			assert.Equal(t, []string{"a", "b", "old"}, r.fake("k").bodies())
			assert.Equal(t, []string{"bad"}, r.deadBodies())
			assert.Zero(t, r.held("c"))
			assert.Equal(t, component.StateStart, r.status("k").State)
		})
	}
}

func TestAStopAtTheLimitRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.config.DeadLetterLimit = 1
		r.start()
		r.makeDeadLetters("old")
		r.fake("k").onWrite.set(refusing("bad"))
		r.put("a", "bad", "b")
		pass(time.Minute)
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"old", "bad"}, r.deadBodies())

		require.NoError(t, r.drain())
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
	})
}

func TestAtTheLimitASourceWaitsOrRefusesAndDropsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"sources.r.selector.type = scripted")
		r.config.DeadLetterLimit = 1
		release := make(chan struct{})
		r.fake("r").onRun.set(func(ctx context.Context, out component.Output) error {
			<-release
			return out.PutWait(context.WithoutCancel(ctx), texts("panic"))
		})
		r.start()
		r.put("panic")
		require.ErrorContains(t, r.Put(t.Context(), "r", texts("a", "panic")...), "the dead-letter file is full")
		require.ErrorContains(t, r.status("r").Err, "the dead-letter file is full")
		require.NoError(t, os.Remove(r.deadLetterFile()))
		assert.Equal(t, component.StateStart, r.status("r").State, "though its sender has given up")

		r.put("panic")
		close(release)
		pass(time.Minute)
		assert.Len(t, r.deadLetters(), 1)
		require.NoError(t, r.stop())
		assert.Len(t, r.deadLetters(), 2, "nobody could send that one again")

		require.NoError(t, r.drain())
		assert.Equal(t, 1, r.logged("dead letters remain"))
	})
}
