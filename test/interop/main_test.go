//go:build interop

package interop_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// compressionOrders has each version of Flume that is tested, and the order in
// which it applies deflate and TLS.
var compressionOrders = map[string]string{flume.Latest: "encrypt-first", "1.9.0": "compress-first"}

var links = map[string]flume.Link{
	"avro":              {},
	"avro-deflate":      {Deflate: true},
	"avro-tls":          {TLS: true},
	"avro-tls-deflate":  {TLS: true, Deflate: true},
	"thrift":            {Thrift: true},
	"thrift-binary":     {Thrift: true, Binary: true},
	"thrift-tls":        {Thrift: true, TLS: true},
	"thrift-binary-tls": {Thrift: true, Binary: true, TLS: true},
}

// A peer is one version of Java Flume, running.
type peer struct {
	release *flume.Release
	conf    *flume.Conf // has a flow named after each link, and one more with each suffix
	agent   *flume.Agent
	driver  *flume.Driver
	stores  flume.Keystores

	millrace  agentproc.Binary
	collector collector
}

const (
	small         = "-small" // a flow whose channel is soon full
	smallCapacity = 10
	relayed       = "-relayed" // a flow whose sink sends to the collector
	relayBatch    = 30
)

// TestFlume shares its JVMs among all cases, because each takes seconds to start.
func TestFlume(t *testing.T) {
	millrace := buildMillrace(t)
	for version := range compressionOrders {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := startPeer(t, version, millrace)
			t.Run("AgentStoresOurEvents", p.agentStoresOurEvents)
			t.Run("AgentStoresMergedAppends", p.agentStoresMergedAppends)
			t.Run("AgentAnswersProbeAndStoresNothing", p.agentAnswersProbe)
			t.Run("FullChannelRejectsUntilDrained", p.fullChannelRejects)
			t.Run("WrongPortErrorNamesTheMismatch", p.wrongPortNamesMismatch)
			t.Run("OurServerStoresJavaEvents", p.serverStoresJavaEvents)
			t.Run("BusyServerFailsJavaCall", p.busyServerFailsJavaCall)
			t.Run("JavaReadsEarlyRefusals", p.javaReadsEarlyRefusals)
			t.Run("JavaClientReturnsToRestartedServer", p.javaClientReturns)
			t.Run("JavaClientToOurAgent", p.ourAgentTakesJavaClient)
			t.Run("JavaAgentToOurAgent", p.ourAgentTakesJavaAgent)
			t.Run("OurAgentToJavaAgent", p.ourAgentSendsToJavaAgent)
			t.Run("OurClientOutlivesAgentRestart", p.clientOutlivesRestart)
		})
	}
}

func startPeer(t *testing.T, version string, millrace agentproc.Binary) *peer {
	t.Helper()
	stores, err := flume.NewKeystores(t.TempDir())
	require.NoError(t, err)
	p := &peer{stores: stores, millrace: millrace}
	p.release, p.driver = startDriver(t, version)
	p.collector = p.startCollector(t)

	flows := map[string]flume.Flow{}
	for name, l := range links {
		flows[name] = flume.Flow{Source: l.SourceKeys(stores)}
		flows[name+small] = flume.Flow{Source: l.SourceKeys(stores), Channel: map[string]string{
			"capacity": strconv.Itoa(smallCapacity), "transactionCapacity": strconv.Itoa(smallCapacity),
		}}
		sink := p.sinkKeys(t, l, p.collector.Addr(name+relayed))
		sink["batch-size"] = strconv.Itoa(relayBatch)
		flows[name+relayed] = flume.Flow{Source: flume.Link{}.SourceKeys(stores), Sink: sink}
	}
	p.conf, err = flume.WriteConf(t.TempDir(), flows)
	require.NoError(t, err)
	p.startAgent(t)
	t.Cleanup(func() { p.agent.Close() })
	return p
}

// startAgent starts Java's agent, with empty channels.
func (p *peer) startAgent(t *testing.T) {
	t.Helper()
	agent, err := p.release.StartAgent(t.Context(), p.conf)
	require.NoError(t, err)
	p.agent = agent
}

func startDriver(t *testing.T, version string) (*flume.Release, *flume.Driver) {
	t.Helper()
	release, err := flume.Install(t.Context(), version)
	require.NoError(t, err)
	driver, err := release.StartDriver()
	require.NoError(t, err)
	t.Cleanup(driver.Close)
	return release, driver
}
