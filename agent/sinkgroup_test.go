package agent_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/millrace/agent/component"
)

const failover = oneLine + `
sinks = k l
sinks.l.type = fake
sinks.l.channel = c
sinkgroups = g
sinkgroups.g.sinks = k l
sinkgroups.g.processor.type = failover
`

const secondChannel = `
channels = c d
channels.d.type = memory
channels.d.capacity = 1000
sources.r.channels = c d
sinks.l.channel = d
`

func TestFailoverMovesOnAtOnceAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, failover)
		first, standby := r.fake("k"), r.fake("l")
		r.start()
		r.put("a")
		first.goDown()
		r.put("b")
		first.onWrite.clear()
		r.put("c")
		pass(2 * time.Second)
		r.put("d")
		assert.Equal(t, []string{"a", "d"}, first.bodies())
		assert.Equal(t, []string{"b", "c"}, standby.bodies())
	})
}

func TestAStandbyGetsNothingWhileTheFirstSinkWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, failover)
		r.start()
		for _, body := range numbers(500) {
			assert.NoError(t, r.Put(t.Context(), "r", texts(body)...))
		}
		pass(0)
		assert.Equal(t, numbers(500), r.fake("k").bodies())
		assert.Zero(t, r.count("l", "BatchEmptyCount"), "it is not even asked")
	})
}

func TestAStandbyThatCannotOpenIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, failover)
		r.fake("l").onOpen.set(func() error { return errDown })
		r.start()
		assert.Equal(t, component.StateError, r.status("l").State)
		r.fake("l").onOpen.clear()
		pass(time.Second)
		assert.Equal(t, component.StateStart, r.status("l").State)
	})
}

func TestABusyChannelDoesNotStarveAnotherOfTheGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, failover+secondChannel)
		r.fake("k").onWrite.set(taking(time.Second))
		r.start()
		r.put(numbers(1000)...)
		pass(5 * time.Second)
		assert.Len(t, r.fake("k").events(), 500)
		assert.GreaterOrEqual(t, len(r.fake("l").events()), 500)
	})
}

func TestAFailingChannelOfAGroupNeitherDelaysAnotherNorIsForgotten(t *testing.T) {
	for _, processor := range []string{"failover", "load_balance"} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, failover+secondChannel+"sinkgroups.g.processor.type = "+processor)
			r.fake("k").goDown()
			r.start()
			for i, body := range numbers(100) {
				r.put(body)
				assert.Len(t, r.fake("l").events(), i+1)
			}
			assert.EqualValues(t, 1, r.fake("k").writes.Load())
			r.fake("k").onWrite.clear()
			pass(10 * time.Second)
			assert.Equal(t, numbers(100), r.fake("k").bodies())
		})
	}
}

func TestLoadBalancingAlternatesUnderATrickle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, failover+"sinkgroups.g.processor.type = load_balance")
		r.start()
		for _, body := range numbers(4) {
			r.put(body)
		}
		assert.Equal(t, []string{"0", "2"}, r.fake("k").bodies())
		assert.Equal(t, []string{"1", "3"}, r.fake("l").bodies())
	})
}

func TestAGroupOutlivesAPanicInItsProcessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, failover+"sinkgroups.g.processor.type = scripted")
		r.start()
		r.put("a")
		pass(time.Second)
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
		assert.Equal(t, 1, r.logged(panicAttr))
		assert.Equal(t, component.StateStart, r.status("l").State)
	})
}
