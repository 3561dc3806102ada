package agent_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

func kindsOf(status agent.Status) (kinds []string) {
	for _, p := range status.Problems() {
		kinds = append(kinds, p.Name+" "+p.Kind)
	}
	return kinds
}

func (r *harness) problems() []string { return kindsOf(r.Status()) }

func TestProblemsAreListedWorstFirst(t *testing.T) {
	with := func(name string, severity component.Severity) component.Status {
		return component.Status{Name: name, State: component.StateStart, Conditions: []component.Condition{{Kind: string(severity), Severity: severity}}}
	}
	stuck, lossy := with("r2", component.Failing), with("k1", component.Degraded)
	stuck.Stuck = true
	lossy.Losses = []component.LossTotal{
		{Loss: component.Loss{Reason: "old"}, Latest: time.Now().Add(-agent.RecentLoss)},
		{Loss: component.Loss{Reason: "recent"}, Latest: time.Now()},
	}
	assert.Equal(t, []string{"r2 failing", "k2 failing", "a degraded", "k1 degraded", "c not_running", "r1 degraded", "k1 recent"}, kindsOf(agent.Status{
		Name: "a", Conditions: with("", component.Degraded).Conditions,
		Sources:  []component.Status{with("r1", component.Degraded), stuck},
		Channels: []component.Status{{Name: "c", State: component.StateIdle}},
		Sinks:    []component.Status{lossy, with("k2", component.Failing)},
	}))
}

func TestARejectedEditIsAProblemUntilOneIsApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.start()
		assert.Zero(t, r.Status().Reload)
		err := r.reload(oneLine + "sinks.k.batchSize = secret")
		require.Error(t, err)
		assert.Equal(t, agent.ReloadStatus{Time: time.Now(), Err: err, Rejected: 1}, r.Status().Reload)
		pass(time.Hour)
		require.Equal(t, []string{"a reload_rejected"}, r.problems())
		assert.NotContains(t, r.Status().Conditions[0].Summary, "secret")

		require.NoError(t, r.reload(oneLine))
		assert.Equal(t, agent.ReloadStatus{Time: time.Now(), Applied: 1, Rejected: 1}, r.Status().Reload)
		assert.Empty(t, r.problems())
	})
}

func TestStrandedEventsAreAProblemUntilTheyAreGone(t *testing.T) {
	const renamed = "channels = d\nsources.r.channels = d\nsinks.k.channel = d\n"
	file := func(name, dirs string) string {
		return "channels." + name + ".type = file\nchannels." + name + ".dataDirs = " + dirs
	}
	for name, tc := range map[string]struct {
		before, after string
		stranded      string // the directory, if any
	}{
		"a renamed memory channel":                     {"", renamed + "channels.d.type = memory", "state/*/channels/c"},
		"a renamed file channel that moves":            {file("c", "$DIR/old"), renamed + file("d", "$DIR/new"), "old"},
		"a renamed file channel left in place":         {file("c", "$DIR/old"), renamed + file("d", "$DIR/old"), ""},
		"a replaced data directory":                    {file("c", "$DIR/old"), file("c", "$DIR/new"), "old"},
		"an added data directory":                      {file("c", "$DIR/old"), file("c", "$DIR/new, $DIR/old"), ""},
		"a file channel that becomes a memory channel": {file("c", "$DIR/old"), "", "old"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, "")
				dir := filepath.Dir(r.config.StateDir)
				in := func(keys string) string { return strings.ReplaceAll(keys, "$DIR", filepath.ToSlash(dir)) }
				r.write(oneLine + in(tc.before))
				r.fake("k").goDown()
				r.start()
				r.put("a")
				require.NoError(t, r.stop())

				r.fake("k").onWrite.clear()
				r.write(oneLine + in(tc.after))
				r.start()
				if tc.stranded != "" {
					pass(time.Minute)
					require.Equal(t, []string{"a stranded_events"}, r.problems())
					dirs, err := filepath.Glob(filepath.Join(dir, tc.stranded))
					require.NoError(t, err)
					require.NoError(t, os.RemoveAll(dirs[0]))
					pass(5 * time.Second)
				}
				assert.Empty(t, r.problems())
			})
		})
	}
}

func TestAChannelThatRefusesABatchIsNamedUntilEventsMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"channels = c d\nchannels.d.type = memory\nsources.r.channels = c d")
		r.fake("k").goDown()
		r.start()
		r.put(numbers(50)...)
		require.ErrorIs(t, r.Put(t.Context(), "r", texts(numbers(990)...)...), component.ErrFull)
		pass(time.Minute) // the sender backs off
		assert.Equal(t, []string{"k failing", "c refusing_events"}, r.problems())
		assert.Equal(t, []string{"c"}, r.status("r").RefusedBy)

		r.fake("k").onWrite.clear()
		pass(10 * time.Second)
		assert.Empty(t, r.problems())
		assert.Empty(t, r.status("r").RefusedBy)
	})
}

func TestABatchThatNeverFitsIsOneSteadyProblemWhileItIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newHarness(t, oneLine), time.Now()
		r.start()
		for range 3 {
			require.ErrorIs(t, r.Put(t.Context(), "r", texts(numbers(1001)...)...), component.ErrNeverFits)
			r.put("from another sender")
			pass(5 * time.Second)
			require.Equal(t, []string{"c refusing_events"}, r.problems())
			assert.Equal(t, began, r.Status().Problems()[0].Since)
		}
		pass(5 * time.Second)
		assert.Empty(t, r.problems())
	})
}

func TestAChannelThatIsFullButMovingIsNoProblem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").onWrite.set(taking(200 * time.Millisecond))
		r.start()
		for range 100 {
			r.put(numbers(100)...)
			require.Empty(t, r.problems())
		}
		assert.True(t, r.status("c").Full)
	})
}

func TestEachInterceptorCountsWhatItDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"sources.r.interceptors = i j\nsources.r.interceptors.i.type = scripted\nsources.r.interceptors.j.type = scripted")
		r.start()
		r.put("a", "-b", "-c", "-secret")
		assert.Equal(t, []component.InterceptorDrops{{Name: "i", Type: "scripted", Events: 2}, {Name: "j", Type: "scripted"}}, r.status("r").Drops)
		assert.Empty(t, r.problems())
	})
}

// A probingPart is a fake sink whose probe is the Open of the fake called "probe".
type probingPart struct{ part }

func (p *probingPart) Probe(context.Context) []component.Finding {
	probe := p.harness.fake("probe")
	return []component.Finding{{Err: run(&probe.onOpen, &probe.opens)}}
}

func TestAStandbyRecoversOnceItsDestinationPassesAProbe(t *testing.T) {
	refused := fmt.Errorf("sending: %w", &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})
	for name, tc := range map[string]struct {
		err        error
		probeFails bool
		within     time.Duration
	}{
		"it could not connect":           {refused, false, 10 * time.Second},
		"the probe has seen the fault":   {errDown, true, 10 * time.Second},
		"the probe cannot see the fault": {errDown, false, agent.ErrorGrace + 10*time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, withStandby+"sinks.standby.type = probing")
				r.config.Registry.Sinks.Add("probing", func() component.Sink { return &probingPart{part{harness: r}} })
				probe := r.fake("probe")
				r.fake("k").goDown()
				r.fake("standby").onWrite.set(func(context.Context, []event.Event) error { return tc.err })
				r.start()
				r.put("a")
				pass(20 * time.Second)
				assert.Zero(t, probe.opens.Load(), "the events test it")

				if tc.probeFails {
					probe.onOpen.set(func() error { return errDown })
				}
				r.fake("k").onWrite.clear()
				for r.held("c") > 0 {
					pass(time.Second)
				}
				if tc.probeFails || tc.within > agent.ErrorGrace {
					pass(20 * time.Second)
					assert.Equal(t, []string{"standby failing"}, r.problems())
				}
				probe.onOpen.clear()
				pass(tc.within)
				assert.Empty(t, r.problems())
				probes := probe.opens.Load()
				pass(time.Hour)
				assert.Equal(t, probes, probe.opens.Load(), "a healthy sink is left alone")
			})
		})
	}
}

func TestStrandedEventsAreAProblemByTheTimeAReloadReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").goDown()
		r.start()
		r.put("a")
		r.write(oneLine + "channels = d\nchannels.d.type = memory\nsources.r.channels = d\nsinks.k.channel = d\n")
		require.NoError(t, r.Reload(t.Context()))
		assert.Contains(t, r.problems(), "a stranded_events")
	})
}
