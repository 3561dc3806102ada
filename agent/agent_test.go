package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

func TestNewListsErrorsAndLogsWarningsWithoutTouchingTheDisk(t *testing.T) {
	r := newHarness(t, oneLine+"sinks.k.type = nonesuch\nsources.r.channels = nowhere")
	_, err := agent.New(t.Context(), r.config)
	assert.ErrorContains(t, err, "nonesuch")
	assert.ErrorContains(t, err, "nowhere")

	r.write(oneLine + "sinks.k.bachSize = 1")
	r.load()
	assert.Positive(t, r.logged("bachSize"))
	assert.NoDirExists(t, r.config.StateDir)
}

func TestStatusFollowsTheLifecycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted+failover)
		assertAll := func(want component.State) {
			assert.Equal(t, want, r.Status().State)
			for _, name := range []string{"r", "c", "k", "l"} {
				got := r.status(name)
				assert.Equal(t, want, got.State, name)
				assert.Equal(t, want == component.StateIdle, got.Started.IsZero(), name)
				assert.Equal(t, want != component.StateStop, got.Stopped.IsZero(), name)
			}
		}
		r.load()
		assertAll(component.StateIdle)
		r.run()
		synctest.Wait()
		assertAll(component.StateStart)
		require.NoError(t, r.stop())
		assertAll(component.StateStop)

		source, sink := r.status("r"), r.status("l")
		assert.Equal(t, []any{[]string{"c"}, []string{"scripted"}, "replicating"}, []any{source.Channels, source.Interceptors, source.Chooser})
		assert.Equal(t, []any{[]string{"c"}, "g", "failover"}, []any{sink.Channels, sink.Group, sink.Chooser})
		assert.Contains(t, source.Counts, "AppendBatchAcceptedCount")
		assert.Contains(t, sink.Counts, "ConnectionFailedCount")
		assert.ErrorContains(t, r.Run(t.Context()), "only once")
	})
}

func TestPutWaitsForTheStartCopiesAndEndsWithTheAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, intercepted+"sources.r.type = embedded")
		r.load()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, r.Put(ctx, "r", texts("early")...), context.DeadlineExceeded)
		require.ErrorContains(t, r.Put(t.Context(), "nonesuch"), `no source "nonesuch"`)

		mine, done := event.NewText("mine", map[string]string{"seen": "no"}), make(chan error)
		go func() { done <- r.Put(t.Context(), "r", mine) }()
		synctest.Wait()
		r.run()
		require.NoError(t, <-done)
		copy(mine.Body, "XXXX")
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"mine"}, r.fake("k").bodies())
		assert.Equal(t, event.Headers{{Key: "seen", Value: "no"}}, mine.Headers)
		require.ErrorIs(t, r.Put(t.Context(), "r", mine), agent.ErrStopped)
		require.ErrorIs(t, r.Reload(t.Context()), agent.ErrStopped)
	})
}

func TestAFailingSourceIsRestartedWithBackoff(t *testing.T) {
	var goroutines *component.Goroutines
	for name, tc := range map[string]struct {
		open func() error
		run  func(context.Context, component.Output) error
	}{
		"Open fails":  {open: func() error { return errDown }},
		"Open panics": {open: func() error { panic("a bug") }},
		"Run fails":   {run: func(context.Context, component.Output) error { return errDown }},
		"Run panics":  {run: func(context.Context, component.Output) error { panic("a bug") }},
		"its own goroutine panics": {run: func(ctx context.Context, _ component.Output) error {
			goroutines.Go(nil, func() { panic("a bug") })
			<-ctx.Done()
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, oneLine)
				source, wantCloses := r.fake("r"), 0
				if tc.open != nil {
					source.onOpen.set(tc.open)
				} else {
					source.onRun.set(tc.run)
					wantCloses = 17
				}
				r.load()
				goroutines = source.goroutines
				r.run()
				synctest.Wait()
				pass(time.Minute)
				assert.Equal(t, component.StateError, r.status("r").State)
				assert.Equal(t, 16, r.count("r", "RestartCount"))
				assert.Positive(t, r.logged("source=r condition=failing"))
				assert.EqualValues(t, wantCloses, source.closes.Load())

				source.onOpen.clear()
				source.onRun.clear()
				pass(time.Hour)
				assert.Equal(t, component.StateStart, r.status("r").State)
				assert.Equal(t, 17, r.count("r", "RestartCount"), "a source with no more to give is left alone")
			})
		})
	}
}

func TestAPanicInAChannelRestartsItAndWhatUsesIt(t *testing.T) {
	const bystander = "channels = c d\nchannels.d.type = memory\nsinks = k l\nsinks.l.type = fake\nsinks.l.channel = d\n"
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+bystander+"channels.c.type = fake")
		c := r.fake("c")
		r.fake("k").goDown()
		r.start()
		r.put("a")
		c.onWrite.set(panickingOn("b"))
		c.onOpen.set(func() error { return errDown })
		require.Error(t, r.fake("r").output().Put(t.Context(), texts("b")))
		pass(time.Minute)
		assert.Equal(t, []component.State{component.StateStop, component.StateError, component.StateStop},
			[]component.State{r.status("r").State, r.status("c").State, r.status("k").State})

		c.onOpen.clear()
		r.fake("k").onWrite.clear()
		r.put("c")
		assert.Equal(t, []string{"a", "c"}, r.fake("k").bodies())
		assert.Equal(t, []int64{2, 2, 1}, []int64{r.fake("r").opens.Load(), r.fake("k").opens.Load(), r.fake("l").opens.Load()})
	})
}

func TestPutReportsAPanicInItsChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels.c.type = fake")
		r.fake("c").onWrite.set(panickingOn("b"))
		r.start()
		require.ErrorContains(t, r.Put(t.Context(), "r", texts("b")...), "a bug")
		assert.EqualValues(t, 1, r.fake("c").writes.Load())
	})
}

func TestFailFastStopsCleanlyAndTheNextStartGetsFurther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.config.FailFast = true
		r.fake("k").onWrite.set(panickingOn("b"))
		r.start()
		r.put("a", "b", "c")
		require.ErrorContains(t, r.result(), "sink k: panic: a bug")
		r.start()
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"a", "c"}, r.fake("k").bodies())
		assert.Len(t, r.deadLetters(), 1)
	})
}

func TestRunFailsIfAChannelCannotOpen(t *testing.T) {
	for want, open := range map[string]func() error{
		"channel d cannot open: the destination is down": func() error { return errDown },
		"channel d cannot open: panic":                   func() error { panic("a bug") },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, fanOut+"channels.c.type = fake\nchannels.d.type = fake")
			r.fake("d").onOpen.set(open)
			r.start()
			require.ErrorContains(t, r.result(), want)
			assert.Zero(t, r.fake("r").opens.Load())
			assert.EqualValues(t, 1, r.fake("c").closes.Load())
			pass(time.Hour)
		})
	}
}

func TestTheStateDirectoryIsPrivateAndHasOneUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		if runtime.GOOS != "windows" {
			info, err := os.Stat(r.ownDir())
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
		}
		second, err := agent.New(t.Context(), r.config)
		require.NoError(t, err)
		require.ErrorContains(t, second.Run(t.Context()), "another agent")
		require.ErrorIs(t, second.Put(t.Context(), "r"), agent.ErrStopped)
	})
}

func TestRunFailsIfTheStateDirectoryCannotBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.config.StateDir = r.config.Files[0]
		r.start()
		require.ErrorContains(t, r.result(), "--state-dir")
	})
}

func TestTheDefaultStateDirectoryIsSystemdsOrInTheHome(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for variable, want := range map[string]string{
		"": filepath.Join(home, ".local", "state", "millrace"),
		"first" + string(os.PathListSeparator) + "second": "first",
	} {
		t.Setenv("STATE_DIRECTORY", variable)
		got, err := agent.DefaultStateDir()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestSavesOfAnotherPathAreReportedUnlessTheirAgentRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := newHarness(t, oneLine)
		old.fake("k").goDown()
		old.start()
		old.put("a")
		require.NoError(t, old.stop())
		moved := newHarness(t, oneLine)
		moved.config.StateDir = old.config.StateDir

		old.start()
		moved.start()
		assert.Zero(t, old.logged(unclaimedWarning)+moved.logged(unclaimedWarning))
		require.NoError(t, old.stop())
		require.NoError(t, moved.Reload(t.Context()))
		assert.Equal(t, 1, moved.logged(unclaimedWarning+" to an agent that is not running"))
	})
}
