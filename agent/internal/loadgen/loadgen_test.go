package loadgen_test

import (
	"bytes"
	"compress/flate"
	"log/slog"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/agent/internal/loadgen"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestHistogramKeepsAnyDurationClosely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := time.Duration(rapid.Int64Range(0, math.MaxInt64).Draw(t, "d"))
		var h loadgen.Histogram
		h.Record(d)
		require.InDelta(t, float64(d), float64(h.Quantile(0.5)), float64(d)*0.004)
	})
}

func TestQuantiles(t *testing.T) {
	var h loadgen.Histogram
	require.Zero(t, h.Quantile(0.5))
	for d := range time.Duration(100) {
		h.Record(d + 1)
	}
	require.Equal(t, []time.Duration{1, 50, 99, 100}, []time.Duration{h.Quantile(0), h.Quantile(0.5), h.Quantile(0.99), h.Quantile(1)})
}

func TestEventsHaveTheShapeAskedFor(t *testing.T) {
	for _, l := range []loadgen.Load{{Batch: 1}, {Batch: 7, Size: 200, Headers: 30, Text: true}, {Batch: 1000, Size: 1 << 20, Headers: 1}} {
		events := l.Events()
		require.NotEmpty(t, events)
		require.Zero(t, len(events)%l.Batch)
		for _, e := range events {
			require.Len(t, e.Body, l.Size)
			require.Len(t, e.Headers.Map(), l.Headers)
		}
	}
}

func TestTextCompressesLikeALog(t *testing.T) {
	var packed bytes.Buffer
	w, err := flate.NewWriter(&packed, flate.DefaultCompression)
	require.NoError(t, err)
	events := loadgen.Load{Batch: 100, Size: 200, Text: true}.Events()
	for _, e := range events {
		_, err := w.Write(e.Body)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	require.InDelta(t, 5, float64(200*len(events))/float64(packed.Len()), 2)
}

func runAgainst(t *testing.T, fault testserver.Fault, l loadgen.Load) (*loadgen.Result, *testserver.Server) {
	t.Helper()
	l.Size, l.Duration, l.Logger = 64<<10, time.Second, slog.New(slog.DiscardHandler)
	network := new(testserver.Network)
	agent := testserver.New(t, testserver.WithNetwork(network))
	agent.Inject(fault)
	client, err := rpcclient.New(agent.Properties(), rpcclient.WithDialer(network.Dial), rpcclient.WithLogger(l.Logger))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	result, err := l.Run(t.Context(), t.Context(), client)
	require.NoError(t, err)
	return result, agent
}

var shapes = map[string]loadgen.Load{
	"append":   {Batch: 1, Callers: 3},
	"batch":    {Batch: 4, Callers: 2},
	"producer": {Batch: 4, Callers: 2, Producer: true},
}

func TestCallsInFlightAtTheEndAreCounted(t *testing.T) {
	const delay = 300 * time.Millisecond
	for name, l := range shapes {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				result, agent := runAgainst(t, testserver.Delay(delay), l)
				require.Zero(t, result.Errors)
				require.Len(t, agent.Events(), int(result.Events))
				require.GreaterOrEqual(t, result.Elapsed, 4*delay)
				if !l.Producer {
					require.EqualValues(t, 4*l.Batch*l.Callers, result.Events)
					require.InEpsilon(t, delay, result.Latency.Quantile(0.5), 0.01)
				}
			})
		})
	}
}

func TestAFullAgentGivesErrorsAndTheRunEnds(t *testing.T) {
	for name, l := range shapes {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				result, _ := runAgainst(t, testserver.Reject, l)
				require.Zero(t, result.Events)
				require.Positive(t, result.Errors)
				require.ErrorIs(t, result.FirstError, rpcclient.ErrRejected)
			})
		})
	}
}
