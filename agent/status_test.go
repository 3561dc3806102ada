package agent_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const withStandby = oneLine + `
sinks = k standby
sinks.standby.type = fake
sinks.standby.channel = c
sinkgroups = g
sinkgroups.g.sinks = k standby
sinkgroups.g.processor.type = failover
`

func TestAComponentIsStuckOnceItHasFailedForTheGrace(t *testing.T) {
	down := func() error { return errDown }
	for name, tc := range map[string]struct {
		component string
		spoil     func(*fake)
	}{
		"a source that cannot open": {"r", func(f *fake) { f.onOpen.set(down) }},
		"a source that opens only to fail": {"r", func(f *fake) {
			f.onRun.set(func(context.Context, component.Output) error { return errDown })
		}},
		"a sink that cannot open":  {"k", func(f *fake) { f.onOpen.set(down) }},
		"a sink that cannot write": {"k", (*fake).goDown},
		"a sink that hangs":        {"k", func(f *fake) { f.onWrite.set(taking(100 * time.Second)) }},
		"a sink whose tries are slow": {"k", func(f *fake) {
			f.onWrite.set(func(context.Context, []event.Event) error {
				f.onWrite.set(taking(100 * time.Second))
				return errDown
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, began := newHarness(t, oneLine), time.Now()
				f := r.fake(tc.component)
				tc.spoil(f)
				r.start()
				r.put("a")
				pass(agent.ErrorGrace - time.Second)
				assert.False(t, r.status(tc.component).Stuck)
				pass(10 * time.Second)
				assert.True(t, r.status(tc.component).Stuck)
				assert.Equal(t, began, r.status(tc.component).FailingSince)

				f.onOpen.clear()
				f.onRun.clear()
				f.onWrite.clear()
				pass(time.Minute)
				assert.False(t, r.status(tc.component).Stuck)
				assert.Zero(t, r.status(tc.component).FailingSince)
			})
		})
	}
}

func TestAStandbyThatIsNoLongerTriedIsFailingButNotStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, withStandby)
		r.fake("k").goDown()
		r.fake("standby").goDown()
		r.start()
		r.put("a")
		pass(2 * agent.ErrorGrace)
		assert.True(t, r.status("standby").Stuck)

		r.fake("k").onWrite.clear()
		pass(2 * agent.ErrorGrace)
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
		assert.False(t, r.status("standby").Stuck)
		require.ErrorIs(t, r.status("standby").Err, errDown, "nothing shows that it works")

		r.fake("k").goDown()
		r.put("b")
		assert.False(t, r.status("standby").Stuck, "a new outage gets a new grace")
	})
}

func TestOnlyADeliveryIsASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").onWrite.set(refusing("bad"))
		r.start()
		assert.Zero(t, r.status("k").LastSuccess)
		r.put("a")
		delivered := time.Now()
		pass(time.Minute)
		r.put("bad")
		assert.Equal(t, delivered, r.status("k").LastSuccess)
	})
}

func TestAChannelIsFullFromARefusalUntilEventsMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("k").goDown()
		r.start()
		r.put(numbers(950)...)
		assert.False(t, r.status("c").Full)
		require.ErrorIs(t, r.Put(t.Context(), "r", texts(numbers(100)...)...), component.ErrFull)
		assert.True(t, r.status("c").Full)

		r.fake("k").onWrite.clear()
		pass(5 * time.Second)
		assert.False(t, r.status("c").Full, "with no sender to find that out")
	})
}

func TestAChannelIsRequiredUnlessEveryRouteHasItAsOptional(t *testing.T) {
	const three = oneLine + "channels = c d e\nchannels.d.type = memory\nchannels.e.type = memory\nsources.r.channels = c d e\n"
	for keys, want := range map[string][]bool{
		"sources.r.selector.optional = d": {true, false, true},
		"sources.r.selector.type = multiplexing\nsources.r.selector.default = c\n" +
			"sources.r.selector.mapping.x = d\nsources.r.selector.optional.x = e": {true, true, false},
		"sources.r.selector.type = scripted": {true, true, true},
	} {
		r := newHarness(t, three+keys)
		r.load()
		assert.Equal(t, want, []bool{r.status("c").Required, r.status("d").Required, r.status("e").Required}, keys)
	}
}

func TestTheStatusShowsAStopFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine)
		r.fake("r").onClose.set(func() error { time.Sleep(time.Second); return nil })
		r.start()
		r.cancel()
		synctest.Wait()
		assert.Equal(t, []component.State{component.StateStop, component.StateStart}, []component.State{r.Status().State, r.status("r").State})
	})
}
