package sinkgroup_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/sinkgroup"
	"example.com/millrace/config"
)

var errDown = errors.New("down")

// A group has sinks whose names are single letters.
type group struct {
	processor component.SinkProcessor
	names     []string
	warnings  []config.Warning
	err       error // of the last call
}

// reversing is a user's selector, with a key of its own.
type reversing struct{ on bool }

func (r *reversing) Keys() []config.Key { return []config.Key{config.Bool(&r.on, "on", "")} }

func (r *reversing) OrderSinks(usable []string) {
	if r.on {
		slices.Reverse(usable)
	}
}

func build(t *testing.T, typeName, names string, props config.Properties) *group {
	t.Helper()
	found, err := sinkgroup.Processors().Find("type", typeName)
	require.NoError(t, err)
	registry := &component.Registry{SinkSelectors: sinkgroup.Selectors()}
	registry.SinkSelectors.Add("com.example.Reversing", func() component.SinkSelector { return &reversing{} })
	g := &group{processor: found.New(), names: strings.Split(names, "")}
	g.warnings, g.err = component.Build(g.processor, props, component.Setup{Members: g.names, Registry: registry})
	return g
}

// process returns the sinks that got a turn, given which are down and which idle.
func (g *group) process(down, idle string) (turns string) {
	g.err = g.processor.Process(func(sink int) error {
		name := g.names[sink]
		turns += name
		switch {
		case strings.Contains(down, name):
			return errDown
		case strings.Contains(idle, name):
			return component.ErrIdle
		}
		return nil
	})
	return turns
}

func TestTheDefaultProcessorDrivesOneSink(t *testing.T) {
	g := build(t, "default", "a", nil)
	require.NoError(t, g.err)
	assert.Equal(t, "a", g.process("a", ""))
	require.ErrorIs(t, g.err, errDown)
	assert.ErrorContains(t, build(t, "default", "ab", nil).err, "failover or load_balance")
}

func TestFailoverGoesByPriorityAndThenWrittenOrder(t *testing.T) {
	g := build(t, "failover", "abcdef", config.Properties{
		"priority.b": "5", "priority.c": "10 # best", "priority.d": "5", "priority.f": "-7", "priority.z": "1",
	})
	require.NoError(t, g.err)
	require.Len(t, g.warnings, 1)
	assert.Equal(t, "priority.z", g.warnings[0].Key)
	assert.Equal(t, "cbdaef", g.process("abcdef", ""))
	require.ErrorIs(t, g.err, errDown)
	assert.Len(t, g.process("abcdef", ""), 6, "with every sink backing off, all are tried anyway")
}

func TestABadPriorityIsAnErrorAboutItsKey(t *testing.T) {
	var wrong *config.ConfigError
	require.ErrorAs(t, build(t, "failover", "ab", config.Properties{"priority.a": "high"}).err, &wrong)
	assert.Equal(t, "priority.a", wrong.Key)
}

func TestThePenaltyDoublesUpToItsLimitAndNeverOverflows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := build(t, "failover", "ab", config.Properties{"maxpenalty": "10000"})
		require.Equal(t, "ab", g.process("a", ""))
		for _, seconds := range append([]int{2, 4, 8}, slices.Repeat([]int{10}, 70)...) {
			time.Sleep(time.Duration(seconds)*time.Second - time.Millisecond)
			require.Equal(t, "b", g.process("a", ""))
			time.Sleep(time.Millisecond)
			require.Equal(t, "ab", g.process("a", ""))
		}
		time.Sleep(10 * time.Second)
		require.Equal(t, "a", g.process("", ""))
		require.Equal(t, "ab", g.process("a", ""))
		time.Sleep(2 * time.Second)
		require.Equal(t, "a", g.process("", ""), "a success starts the count again")
	})
}

func TestAPenaltyOfZeroIsNone(t *testing.T) {
	g := build(t, "failover", "ab", config.Properties{"maxpenalty": "0"})
	assert.Equal(t, "abab", g.process("a", "")+g.process("a", ""))
}

func TestIdleIsNeitherFailureNorRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := build(t, "failover", "ab", nil)
		assert.Equal(t, "ab", g.process("", "ab"))
		require.ErrorIs(t, g.err, component.ErrIdle)
		assert.Equal(t, "ab", g.process("a", ""), "being idle caused no backoff")
		assert.Equal(t, "b", g.process("a", "b"), "an idle sink is no reason to try one that is backing off")

		time.Sleep(2 * time.Second)
		assert.Equal(t, "ab", g.process("", "a"), "an idle sink on trial does not starve the others")
		assert.Equal(t, "ab", g.process("a", ""))
		time.Sleep(2 * time.Second)
		assert.Equal(t, "b", g.process("", ""), "the backoff has doubled")
	})
}

func TestLoadBalancingFollowsItsSelector(t *testing.T) {
	turns := func(props config.Properties, n int) (all string) {
		g := build(t, "load_balance", "abc", props)
		require.NoError(t, g.err)
		assert.Empty(t, g.warnings)
		for range n {
			all += g.process("", "")
		}
		return all
	}
	assert.Equal(t, "abca", turns(nil, 4))
	assert.Equal(t, "aaaa", turns(config.Properties{"selector": "fixed"}, 4))
	assert.Equal(t, "cccc", turns(config.Properties{"selector": "com.example.Reversing", "selector.on": "true", "selector.maxTimeOut": "1"}, 4))
	random := turns(config.Properties{"selector": "RANDOM"}, 300)
	assert.Subset(t, []byte(random), []byte("abc"))
	assert.NotEqual(t, turns(nil, 300), random)
	assert.ErrorContains(t, build(t, "load_balance", "ab", config.Properties{"selector": "nonesuch"}).err, "round_robin")
}

func TestLoadBalancingLeavesOutAFailedSinkOnlyWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := build(t, "load_balance", "ab", nil)
		assert.Equal(t, "abab", g.process("a", "")+g.process("a", ""))

		g = build(t, "load_balance", "ab", config.Properties{"backoff": "true", "selector.maxTimeOut": "500"})
		assert.Equal(t, "abbb", g.process("a", "")+g.process("a", "")+g.process("a", ""))
		time.Sleep(500 * time.Millisecond)
		assert.Equal(t, "ab", g.process("", "")+g.process("", ""))
	})
}

func TestRoundRobinReachesEverySinkOfTwoChannels(t *testing.T) {
	g := build(t, "load_balance", "abcd", nil)
	var served []byte
	for range 2 {
		for _, idle := range []string{"cd", "ab"} {
			turns := g.process("", idle)
			served = append(served, turns[len(turns)-1])
		}
	}
	assert.Equal(t, "acbd", string(served))
}
