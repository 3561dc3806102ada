package loader_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/config"
)

// An inspectingSink records the flows that it is given, and warns about its key.
type inspectingSink struct {
	component.Sink
	topic string
	shown []component.Flow
}

func (c *inspectingSink) Keys() []config.Key {
	return []config.Key{config.String(&c.topic, "topic", "")}
}

func (c *inspectingSink) Inspect(flow component.Flow) []config.Warning {
	c.shown = append(c.shown, flow)
	return []config.Warning{{Key: "topic", Message: "would loop through " + c.topic}}
}

const inspected = `a.sinks.k.type = inspectingSink
a.sinks.k.topic = news
a.sources = r other
a.channels = c d
a.channels.d.type = memory
a.sources.other.type = stress
a.sources.other.channels = d
`

func TestAnInspectorSeesTheWholeFlowOnceAndWarnsAtItsOwnKey(t *testing.T) {
	p, problems := load(t, with(inspected))
	require.Contains(t, problems, "1:12: warning: a.sinks.k.topic: would loop through news")
	require.Equal(t, []component.Flow{{
		Sources: []component.FlowSource{
			{
				Source: p.Sources[0].Component, Type: "seq", Feeds: true,
				Interceptors: []string{"probe"}, KeyPrefix: "a.sources.r.", InterceptorNames: []string{"p"},
			},
			{Source: p.Sources[1].Component, Type: "stress", KeyPrefix: "a.sources.other."},
		},
		Channels: []component.Channel{p.Channels[0].Component, p.Channels[1].Component},
		Drained:  p.Channels[0].Component,
	}}, p.Groups[0].Sinks[0].Component.(*inspectingSink).shown)
}

func TestAnInspectorIsShownNoHalfBuiltFlow(t *testing.T) {
	for _, fault := range []string{"a.sources.r.batchSize = x", "a.channels.d.capacity = x", "a.sources.r.interceptors.p.fault = x"} {
		p, problems := load(t, with(inspected+fault))
		require.Nil(t, p)
		require.NotContains(t, problems, "would loop", fault)
	}
}

func TestAnInspectorsWarningShowsNoSecret(t *testing.T) {
	t.Setenv("TOPIC", "hunter2")
	_, problems := load(t, with(strings.Replace(inspected, "news", "${env:TOPIC}", 1)))
	require.Contains(t, problems, "would loop through ${env:TOPIC}")
}

func TestOnlyAnInspectorIsReplacedWhenASourceOrAChannelChanges(t *testing.T) {
	sinkOf := func(lines string) *loader.Sink {
		p, _ := load(t, with(lines))
		return p.Groups[0].Sinks[0]
	}
	require.Equal(t, sinkOf(inspected).Fingerprint, sinkOf(inspected+"# saved again").Fingerprint)
	for _, change := range []string{"a.sources.r.batchSize = 2", "a.channels.c.capacity = 200", probeKey + "text = x"} {
		require.NotEqual(t, sinkOf(inspected).Fingerprint, sinkOf(inspected+change).Fingerprint, change)
		require.Equal(t, sinkOf("").Fingerprint, sinkOf(change).Fingerprint, change)
	}
}
