//go:build interop

package interop_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/interop/flume"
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
	agent   *flume.Agent // has a flow named after each link, and one more with the suffix small
	driver  *flume.Driver
	stores  flume.Keystores
}

const (
	small         = "-small"
	smallCapacity = 10
)

// TestFlume shares its JVMs among all cases, because each takes seconds to start.
func TestFlume(t *testing.T) {
	for version := range compressionOrders {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := startPeer(t, version)
			t.Run("AgentStoresOurEvents", p.agentStoresOurEvents)
			t.Run("AgentStoresMergedAppends", p.agentStoresMergedAppends)
			t.Run("AgentAnswersProbeAndStoresNothing", p.agentAnswersProbe)
			t.Run("FullChannelRejectsUntilDrained", p.fullChannelRejects)
			t.Run("WrongPortErrorNamesTheMismatch", p.wrongPortNamesMismatch)
			t.Run("OurServerStoresJavaEvents", p.serverStoresJavaEvents)
			t.Run("BusyServerFailsJavaCall", p.busyServerFailsJavaCall)
			t.Run("JavaClientReturnsToRestartedServer", p.javaClientReturns)
			t.Run("OurClientOutlivesAgentRestart", p.clientOutlivesRestart)
		})
	}
}

func startPeer(t *testing.T, version string) *peer {
	t.Helper()
	stores, err := flume.NewKeystores(t.TempDir())
	require.NoError(t, err)
	p := &peer{stores: stores}
	p.release, p.driver = startDriver(t, version)

	flows := map[string]flume.Flow{}
	for name, l := range links {
		flows[name] = flume.Flow{Source: l.SourceKeys(stores)}
		flows[name+small] = flume.Flow{Source: l.SourceKeys(stores), Channel: map[string]string{
			"capacity": strconv.Itoa(smallCapacity), "transactionCapacity": strconv.Itoa(smallCapacity),
		}}
	}
	p.agent, err = p.release.StartAgent(t.Context(), flows)
	require.NoError(t, err)
	t.Cleanup(p.agent.Close)
	return p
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
