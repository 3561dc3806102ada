package selector_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/selector"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func build(t *testing.T, typeName string, props config.Properties) (component.ChannelSelector, []config.Warning, error) {
	t.Helper()
	found, err := selector.Types().Find("type", typeName)
	require.NoError(t, err)
	s := found.New()
	warnings, err := component.Build(s, props, component.Setup{Members: []string{"a", "b", "c"}})
	return s, warnings, err
}

func TestReplicatingRequiresAllButTheOptional(t *testing.T) {
	s, warnings, err := build(t, "org.apache.flume.channel.ReplicatingChannelSelector", config.Properties{"optional": " b,  b # spare"})
	require.NoError(t, err)
	assert.Empty(t, warnings)
	assert.Equal(t, &component.Route{Required: []int{0, 2}, Optional: []int{1}}, s.Select(&event.Event{}))
}

func TestMultiplexingGoesByTheExactValue(t *testing.T) {
	s, warnings, err := build(t, "MULTIPLEXING", config.Properties{
		"header": "state", "default": "c", "mapping.CZ": "a", "mapping.eu.west": "b  a # both", "mapping.blank": "",
		"optional.CZ": "a b", "optional.US": "b c",
	})
	require.NoError(t, err)
	assert.Empty(t, warnings)
	fallback := &component.Route{Required: []int{2}}
	for value, want := range map[string]*component.Route{
		"CZ":      {Required: []int{0}, Optional: []int{1}},
		"eu.west": {Required: []int{0, 1}},
		"US":      {Required: []int{2}, Optional: []int{1}},
		"cz":      fallback,
		"blank":   fallback,
		"":        fallback,
	} {
		e := event.NewText("", map[string]string{"state": value})
		assert.Equal(t, want, s.Select(&e), value)
		again := e.Clone()
		assert.Same(t, s.Select(&e), s.Select(&again), "routes are made in advance")
	}
	assert.Equal(t, fallback, s.Select(&event.Event{}))
}

func TestSettingsThatCanLoseEventsAreWarnedOf(t *testing.T) {
	s, warnings, err := build(t, "multiplexing", config.Properties{"mapping.x": "a"})
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	assert.Equal(t, "default", warnings[0].Key)
	assert.Nil(t, s.Select(&event.Event{}))

	_, warnings, err = build(t, "replicating", config.Properties{"optional": "a b c"})
	require.NoError(t, err)
	assert.Len(t, warnings, 1)
}

func TestAnUnknownChannelIsAnErrorAboutItsKey(t *testing.T) {
	for key, typeName := range map[string]string{
		"optional": "replicating", "default": "multiplexing", "mapping.x": "multiplexing", "optional.x": "multiplexing",
	} {
		_, _, err := build(t, typeName, config.Properties{key: "a nonesuch"})
		var wrong *config.ConfigError
		require.ErrorAs(t, err, &wrong)
		assert.Equal(t, key, wrong.Key)
		assert.ErrorContains(t, err, `"nonesuch"`)
	}
}

func TestLoadBalancingPicksOneChannelForEachEvent(t *testing.T) {
	picks := func(policy string, n int) (positions []int) {
		s, _, err := build(t, "load_balancing", config.Properties{"policy": policy})
		require.NoError(t, err)
		for range n {
			positions = append(positions, s.Select(&event.Event{}).Required...)
		}
		return positions
	}
	assert.Equal(t, []int{0, 1, 2, 0}, picks("", 4))
	random := picks("RANDOM", 300)
	assert.Len(t, random, 300)
	assert.Subset(t, random, []int{0, 1, 2})
	assert.NotEqual(t, picks("round_robin", 300), random)
}
