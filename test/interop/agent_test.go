//go:build interop

package interop_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
	"example.com/millrace/testserver"
)

func buildMillrace(t *testing.T) agentproc.Binary {
	t.Helper()
	millrace, err := agentproc.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	return millrace
}

func (p *peer) startOurAgent(t *testing.T, flows map[string]flume.Flow) *flume.Conf {
	t.Helper()
	conf, err := flume.WriteConf(t.TempDir(), flows)
	require.NoError(t, err)
	agent, err := p.millrace.Launch(conf.Path)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, agent.Stop(context.WithoutCancel(t.Context())))
		if t.Failed() {
			t.Log(agent.Log())
		}
	})
	for name := range flows {
		_, err := agent.Addr(t.Context(), name)
		require.NoError(t, err)
	}
	return conf
}

// A collector is our agent, passing what each of its sources gets to a test server.
type collector struct {
	*flume.Conf
	ends map[string]*testserver.Server
}

// startCollector gives our agent two flows for each link: one of its name, and one with the suffix relayed.
func (p *peer) startCollector(t *testing.T) collector {
	t.Helper()
	ends, flows := map[string]*testserver.Server{}, map[string]flume.Flow{}
	for name, l := range links {
		source := l.SourceKeys(p.stores)
		for _, flow := range []string{name, name + relayed} {
			ends[flow] = testserver.New(t)
			flows[flow] = flume.Flow{Source: source, Sink: p.sinkKeys(t, flume.Link{}, ends[flow].Addr())}
		}
	}
	return collector{p.startOurAgent(t, flows), ends}
}

func (c collector) requireCollected(t *testing.T, flow string, want []event.Event) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got, err := c.ends[flow].Wait(ctx, len(want))
	require.NoError(t, err)
	requireEvents(t, want, got)
}

// sinkKeys returns a [flume.Flow.Sink], for either agent, that sends to addr over the link.
func (p *peer) sinkKeys(t *testing.T, l flume.Link, addr string) map[string]string {
	t.Helper()
	host, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	keys := l.Options(p.stores)
	keys["type"], keys["hostname"], keys["port"] = l.Transport(), host, port
	return keys
}

func (p *peer) ourAgentTakesJavaClient(t *testing.T) {
	for flow, l := range links {
		t.Run(flow, func(t *testing.T) {
			sent := sendAwkwardEvents(t, p.javaClient(t, l.ClientKeys(p.stores, p.collector.Addr(flow))))
			p.collector.requireCollected(t, flow, sent)
		})
	}
}

func (p *peer) ourAgentTakesJavaAgent(t *testing.T) {
	for name := range links {
		t.Run(name, func(t *testing.T) {
			sent := sendAwkwardEvents(t, p.ourClient(t, flume.Link{}, name+relayed, nil))
			require.Zero(t, len(sent)%relayBatch, "Java's sink waits for a full batch")
			p.collector.requireCollected(t, name+relayed, sent)
		})
	}
}

func (p *peer) ourAgentSendsToJavaAgent(t *testing.T) {
	flows := map[string]flume.Flow{}
	for name, l := range links {
		sink := p.suitJavaSource(l, p.sinkKeys(t, l, p.conf.Addr(name)))
		flows[name] = flume.Flow{Source: flume.Link{}.SourceKeys(p.stores), Sink: sink}
	}
	ours := p.startOurAgent(t, flows)

	for flow := range links {
		t.Run(flow, func(t *testing.T) {
			sent := sendAwkwardEvents(t, newClient(t, flume.Link{}.ClientKeys(p.stores, ours.Addr(flow))))
			var got []event.Event
			require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
				got = append(got, p.drain(t, flow)...)
				return len(got) >= len(sent), nil
			}))
			requireEvents(t, sent, got)
		})
	}
}
