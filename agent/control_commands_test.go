package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/backlog"
	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/tap"
	"example.com/millrace/event"
)

// onEachChannel runs test on a started agent, with a memory and with a file channel.
func onEachChannel(t *testing.T, conf string, test func(*testing.T, *harness)) {
	t.Helper()
	for _, kind := range []string{"memory", "file"} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				keys := "channels.c.capacity = 100000\nchannels.c.type = " + kind + "\n"
				if kind == "file" {
					keys += "channels.c.minimumRequiredSpace = 1\nchannels.c.dataDirs = " + t.TempDir() + "\nchannels.c.checkpointDir = " + t.TempDir() + "\n"
				}
				r := newHarness(t, oneLine+keys+conf)
				r.start()
				test(t, r)
			})
		})
	}
}

// A viewer is the client of a command that sends events.
type viewer struct {
	resume chan struct{} // if it is set, nothing is read until it is closed

	mu      sync.Mutex
	bodies  []string
	skipped int64
}

func (v *viewer) receive(events command.Events) error {
	if v.resume != nil {
		<-v.resume
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.skipped += events.Skipped
	for line := range bytes.Lines(events.Lines) {
		var e struct{ Body string }
		if err := json.Unmarshal(line, &e); err != nil {
			return err
		}
		v.bodies = append(v.bodies, e.Body)
	}
	return nil
}

// seen waits for what is on its way.
func (v *viewer) seen() (bodies []string, skipped int64) {
	time.Sleep(time.Second)
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.bodies), v.skipped
}

func (r *harness) tap(v *viewer, args command.TapArgs) <-chan error {
	ended := make(chan error, 1)
	stateDir := r.ownDir()
	go func() {
		_, err := command.Tap.Call(r.t.Context(), stateDir, args, v.receive)
		ended <- err
	}()
	synctest.Wait()
	return ended
}

func (r *harness) dump(v *viewer) ([]backlog.Summary, error) {
	return command.Peek.Call(r.t.Context(), r.ownDir(), command.PeekArgs{Dump: true}, v.receive)
}

func TestATapShowsWhatPassesEachRoleAcrossAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const conf = oneLine + "sources.r.interceptors = i\nsources.r.interceptors.i.type = scripted\n"
		r := newHarness(t, conf)
		r.start()
		viewers := map[string]*viewer{"r": {}, "c": {}, "sink:k": {}}
		for name, v := range viewers {
			r.tap(v, command.TapArgs{Component: name})
		}
		r.put("one", "-dropped")
		require.NoError(t, r.reload(conf+"channels.c.capacity = 999\n"))
		require.EqualValues(t, 2, r.fake("k").opens.Load(), "the reload replaced the components")
		r.put("two")
		for name, v := range viewers {
			bodies, skipped := v.seen()
			require.Equal(t, []string{"one", "two"}, bodies, name)
			require.Zero(t, skipped)
		}
	})
}

func TestATapEndsAtItsCountOrWithItsComponent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		var v viewer
		counted := r.tap(&v, command.TapArgs{Component: "k", Count: 2})
		r.put("a", "b", "c")
		require.NoError(t, <-counted)
		require.Equal(t, []string{"a", "b"}, v.bodies)

		require.ErrorContains(t, <-r.tap(&v, command.TapArgs{Component: "x"}), "it has c, k, r")
		removed := r.tap(&v, command.TapArgs{Component: "k"})
		require.NoError(t, r.reload(oneLine+"sinks = c\nsinks.c.type = fake\nsinks.c.channel = c\n"))
		require.ErrorContains(t, <-removed, "removed")
		require.ErrorContains(t, <-r.tap(&v, command.TapArgs{Component: "c"}), "channel:c, sink:c")
	})
}

func TestATapThatIsNotReadStallsNothingAndCountsWhatItSkips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		v, stuck := &viewer{resume: make(chan struct{})}, &viewer{resume: make(chan struct{})}
		defer close(stuck.resume)
		r.tap(v, command.TapArgs{Component: "c"})
		r.tap(stuck, command.TapArgs{Component: "k"})
		const batches, size = 20, 500
		for range batches {
			r.put(numbers(size)...)
			time.Sleep(5 * time.Second)
		}
		require.Len(t, r.fake("k").bodies(), batches*size)

		close(v.resume)
		bodies, skipped := v.seen()
		require.LessOrEqual(t, len(bodies), 2*tap.MaxEvents)
		require.EqualValues(t, batches*size-len(bodies), skipped)

		began := time.Now()
		require.NoError(t, r.stop())
		require.LessOrEqual(t, time.Since(began), time.Second)
	})
}

// stuckOn makes a sink do bad to each batch that has the event "bad".
func stuckOn(bad func(context.Context, []event.Event) error) func(context.Context, []event.Event) error {
	return func(ctx context.Context, events []event.Event) error {
		if refusing("bad")(ctx, events) != nil {
			return bad(ctx, events)
		}
		return nil
	}
}

func TestSkipFreesASinkThatIsStuckOnTheHead(t *testing.T) {
	for name, bad := range map[string]func(context.Context, []event.Event) error{
		"retrying": func(context.Context, []event.Event) error { return errDown },
		"hanging":  taking(24 * time.Hour),
	} {
		for _, sinkType := range []string{"fake", "syncing", "deferring"} {
			t.Run(name+" "+sinkType, func(t *testing.T) {
				onEachChannel(t, "sinks.k.type = "+sinkType, func(t *testing.T, r *harness) {
					t.Helper()
					k := r.fake("k")
					k.onWrite.set(stuckOn(bad))
					r.put("bad", "bad", "a", "b")
					time.Sleep(2 * time.Minute)
					require.NotEmpty(t, r.Status().Problems())

					skipped, err := agent.Skip(t.Context(), r.config, "c", 2)
					require.NoError(t, err)
					require.EqualValues(t, 2, skipped)
					time.Sleep(6 * time.Second)
					k.finish(0, nil)
					synctest.Wait()
					require.Equal(t, []string{"a", "b"}, k.bodies())
					require.Empty(t, r.Status().Problems())
					require.Len(t, r.deadLetters(), 2)
					require.Equal(t, "channel c", r.deadLetters()[0].Component)

					k.onWrite.clear()
					report, err := agent.Replay(t.Context(), r.config, agent.ReplayOptions{Channels: []string{"c"}})
					require.NoError(t, err)
					require.Equal(t, []agent.ComponentReplay{{Name: "c", Letters: 2, Delivered: 2}}, report.Channels)
					require.NoError(t, r.stop())
					require.Equal(t, []string{"a", "b", "bad", "bad"}, k.bodies())
					require.Empty(t, r.deadLetters())
				})
			})
		}
	}
}

func TestASinkStopsFailingOnceItsOnlyEventIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"sinks = k probed\nsinks.probed.type = probed\nsinks.probed.channel = c\n")
		r.config.Registry.Sinks.Add("probed", func() component.Sink { return &reachablePart{part{harness: r}} })
		r.fake("k").goDown()
		r.fake("probed").goDown()
		r.start()
		r.put("bad")
		time.Sleep(10 * time.Second)
		require.Len(t, r.Status().Problems(), 2)
		_, err := agent.Skip(t.Context(), r.config, "c", 1)
		require.NoError(t, err)
		time.Sleep(5 * time.Second)
		require.Empty(t, r.Status().Problems())
	})
}

// A reachablePart is a sink whose probes succeed.
type reachablePart struct{ part }

func (*reachablePart) Probe(context.Context) []component.Finding { return nil }

func TestSkipTakesNothingFromBehindASinkThatIgnoresCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"sinks.k.batchSize = 1")
		release := make(chan struct{})
		r.fake("k").onWrite.set(func(context.Context, []event.Event) error { <-release; return nil })
		r.start()
		r.put("bad", "a")
		skipped, err := agent.Skip(t.Context(), r.config, "c", 1)
		require.ErrorContains(t, err, "sink k")
		require.Zero(t, skipped)
		close(release)
		synctest.Wait()
		require.Equal(t, []string{"bad", "a"}, r.fake("k").bodies())
	})
}

func TestSkipKeepsTheEventsIfTheyCannotBeDeadLettered(t *testing.T) {
	onEachChannel(t, "", func(t *testing.T, r *harness) {
		t.Helper()
		r.fake("k").goDown()
		r.put("a", "b")
		r.blockDeadLetters()
		_, err := agent.Skip(t.Context(), r.config, "c", 1)
		require.Error(t, err)
		r.fake("k").onWrite.clear()
		time.Sleep(6 * time.Second)
		require.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
	})
}

func TestSkipAndItsReplayWorkOnAStoppedAgent(t *testing.T) {
	onEachChannel(t, "", func(t *testing.T, r *harness) {
		t.Helper()
		r.fake("k").goDown()
		r.put("a", "b", "c")
		require.NoError(t, r.stop())
		skipped, err := agent.Skip(t.Context(), r.config, "c", 1)
		require.NoError(t, err)
		require.EqualValues(t, 1, skipped)
		_, err = agent.Replay(t.Context(), r.config, agent.ReplayOptions{})
		require.NoError(t, err)
		r.fake("k").onWrite.clear()
		r.start()
		require.Equal(t, []string{"b", "c", "a"}, r.fake("k").bodies())
	})
}

func TestADumpShowsSavedHeldAndWaitingEventsOnceAndInOrder(t *testing.T) {
	onEachChannel(t, "", func(t *testing.T, r *harness) {
		t.Helper()
		all := numbers(3000)
		r.put("delivered")
		r.fake("k").goDown()
		r.put(all[:1000]...)
		require.NoError(t, r.stop())
		release := make(chan struct{})
		r.fake("k").onWrite.set(func(context.Context, []event.Event) error { <-release; return nil })
		r.start()
		r.put(all[1000:]...)
		time.Sleep(3 * time.Second) // a memory channel now has them on disk too

		for range 2 {
			var v viewer
			backlogs, err := r.dump(&v)
			require.NoError(t, err)
			require.Equal(t, all, v.bodies)
			require.Len(t, backlogs, 1)
			require.EqualValues(t, len(all), backlogs[0].Events)
			require.EqualValues(t, len(strings.Join(all, "")), backlogs[0].Bytes)
			require.NotZero(t, backlogs[0].Oldest)
		}
		close(release)
		synctest.Wait()
		require.Equal(t, all, r.fake("k").bodies()[1:])
	})
}

func TestADumpThatIsNotReadStallsNothing(t *testing.T) {
	onEachChannel(t, "", func(t *testing.T, r *harness) {
		t.Helper()
		var all []string
		for _, n := range numbers(10_000) {
			all = append(all, strings.Repeat("x", 1000)+n)
		}
		r.fake("k").goDown()
		for batch := range slices.Chunk(all, 500) {
			r.put(batch...)
		}
		v, ended := &viewer{resume: make(chan struct{})}, make(chan error)
		go func() {
			_, err := r.dump(v)
			ended <- err
		}()
		synctest.Wait()
		r.fake("k").onWrite.clear()
		r.put("later")
		time.Sleep(time.Minute)
		require.Equal(t, append(all, "later"), r.fake("k").bodies())

		close(v.resume)
		require.NoError(t, <-ended)
		require.Less(t, len(v.bodies), len(all))
		require.Equal(t, all[:len(v.bodies)], v.bodies)
	})
}

// skippedFromSmallChannel starts an agent whose sink is down, and moves bodies to its dead-letter file.
func skippedFromSmallChannel(t *testing.T, bodies []string) *harness {
	t.Helper()
	r := newHarness(t, oneLine+"channels.c.capacity = 10")
	r.fake("k").goDown()
	r.start()
	for batch := range slices.Chunk(bodies, 10) {
		r.put(batch...)
		_, err := agent.Skip(t.Context(), r.config, "c", 10)
		require.NoError(t, err)
	}
	return r
}

func TestAReplayThatFillsASmallChannelRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := skippedFromSmallChannel(t, numbers(30))
		_, err := r.Replay(t.Context(), agent.ReplayOptions{})
		require.ErrorIs(t, err, component.ErrFull)

		r.fake("k").onWrite.clear()
		pass(time.Minute)
		_, err = r.Replay(t.Context(), agent.ReplayOptions{})
		require.NoError(t, err)
		require.NoError(t, r.stop())
		require.Equal(t, numbers(30), r.fake("k").bodies())
	})
}

func TestAReplayFindsTheBatchSizeForASmallChannelOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := skippedFromSmallChannel(t, numbers(300))
		r.fake("k").onWrite.clear()
		pass(time.Minute)
		_, err := r.Replay(t.Context(), agent.ReplayOptions{})
		require.NoError(t, err)
		require.Less(t, r.count("c", "EventPutAttemptCount"), 2000)
		require.NoError(t, r.stop())
		require.Equal(t, numbers(300), r.fake("k").bodies())
	})
}
