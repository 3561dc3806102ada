package agent_test

import (
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/rpcclient"
)

// startAvro runs an agent on real time, with an avro source and extra keys. It
// returns the whole configuration and a client that sends any batch in one call.
func startAvro(t *testing.T, extra string) (*harness, string, rpcclient.RpcClient) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	conf := oneLine + "sources.r.type = avro\nsources.r.bind = 127.0.0.1\n" +
		"sources.r.port = " + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) + "\n" + extra + "\n"
	r := newHarness(t, conf)
	r.load()
	r.run()
	require.NoError(t, r.Reload(t.Context()), "it waits for the start")

	client, err := rpcclient.New(rpcclient.Properties{"hosts": "h", "hosts.h": listener.Addr().String(), "batch-size": "20000"},
		rpcclient.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return r, conf, client
}

func TestOnlyCapacityLimitsABatch(t *testing.T) {
	r, _, client := startAvro(t, "channels.c.capacity = 10000\nchannels.c.transactionCapacity = 100\n"+
		"channels.c.keep-alive = 3600\nsinks.k.batchSize = 1000")
	require.NoError(t, client.AppendBatch(t.Context(), texts(numbers(1000)...)))
	require.NoError(t, client.AppendBatch(t.Context(), texts(numbers(20000)...)), "the client splits it")
	require.NoError(t, r.stop())
	assert.Equal(t, append(numbers(1000), numbers(20000)...), r.fake("k").bodies())
	assert.Equal(t, 1, r.logged("batch refused, because it can never fit"))
	assert.Zero(t, r.logged(component.ErrFull.Error()))
}

func TestSendersAreAskedForHalfOfTheChannel(t *testing.T) {
	_, _, fixed := startAvro(t, "channels.c.capacity = 3000\nchannels.c.keep-alive = 3600")
	client, err := rpcclient.NewAvro(rpcclient.StatsOf(fixed).Hosts[0].Host.Address())
	require.NoError(t, err)
	defer client.Close()
	for range 100 { // on a loaded machine, some calls are too slow to count
		if rpcclient.NextBatchSize(client) < 1500 {
			require.NoError(t, client.AppendBatch(t.Context(), texts(numbers(3000)...)))
		}
	}
	assert.Equal(t, 1500, rpcclient.NextBatchSize(client))
}

func TestAnEventThatCanNeverFitIsNamedToItsSender(t *testing.T) {
	for _, limit := range []string{"channels.c.byteCapacity = 800000", "sources.r.max-request-size = 1MiB"} {
		r, _, client := startAvro(t, limit)
		err := client.AppendBatch(t.Context(), texts("a", "b", strings.Repeat("x", 2_000_000), "c"))
		require.True(t, rpcclient.NeverFits(err), err)
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"a", "b"}, r.fake("k").bodies())
	}
}

func TestASourceWithBatchesAboveTheCapacityStillWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+"sources.r.type = seq\nsources.r.batchSize = 5000\nsources.r.totalEvents = 5000")
		r.start()
		assert.Equal(t, numbers(5000), r.fake("k").bodies())
		assert.Equal(t, 1, r.logged("above the capacity"))
	})
}

func TestADefaultBatchAboveTheCapacityIsSplitWithoutAWarning(t *testing.T) {
	r := newHarness(t, oneLine+"channels.c.capacity = 100\nsources.r.type = exec\nsources.r.command = seq 0 4999")
	r.load()
	r.run()
	require.Eventually(t, func() bool { return len(r.fake("k").bodies()) == 5000 }, time.Minute, time.Millisecond)
	require.NoError(t, r.stop())
	assert.Equal(t, numbers(5000), r.fake("k").bodies())
	assert.Zero(t, r.logged("above the capacity"))
}

func TestEventsAndThePortSurviveGoodAndBadReloads(t *testing.T) {
	r, conf, client := startAvro(t, "channels.c.capacity = 2000")
	r.fake("k").goDown()
	all := texts(numbers(1003)...)
	require.NoError(t, client.AppendBatch(t.Context(), all[:1000]))
	for i, step := range []struct {
		change string
		good   bool
	}{
		{"sinks.k.batchSize = 7", true},
		{"sinks.k.batchSize = seven", false},
		{"sinks.k.batchSize = 8\nchannels.c.capacity = 3000", true},
	} {
		r.write(conf + step.change)
		assert.Equal(t, step.good, r.Reload(t.Context()) == nil, step.change)
		require.NoError(t, client.Append(t.Context(), all[1000+i]))
		assert.Equal(t, component.StateStart, r.status("r").State)
	}
	assert.Zero(t, r.logged("source=r condition=failing"))
	assert.Equal(t, 1, r.logged("seven"))

	r.fake("k").onWrite.clear()
	r.write(conf)
	require.NoError(t, r.Reload(t.Context()))
	require.NoError(t, r.stop())
	assert.Equal(t, numbers(1003), r.fake("k").bodies())
}
