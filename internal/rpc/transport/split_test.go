package transport

import (
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/internal/rpc/wire/wiretest"
)

// A modelAgent decides the result of each batch that a splitter sends.
type modelAgent struct {
	transactionCapacity, space int
	callsUntilLost             int
	bad                        *call

	stored   map[*call]int
	sizes    []int
	tooLarge []int
}

func (a *modelAgent) send(calls []*call) error {
	a.sizes = append(a.sizes, len(calls))
	if len(a.sizes) > a.callsUntilLost {
		return io.EOF
	}
	for _, c := range calls {
		if c == a.bad || len(calls) > min(a.transactionCapacity, a.space) {
			return ErrRejected
		}
	}
	a.space -= len(calls)
	for _, c := range calls {
		a.stored[c]++
	}
	return nil
}

func (a *modelAgent) sendAndResolve(calls []*call) {
	a.stored = map[*call]int{}
	s := splitter{send: a.send, tooLarge: func(n int) { a.tooLarge = append(a.tooLarge, n) }}
	_ = s.resolve(calls, a.send(calls))
}

func healthyAgent() *modelAgent {
	return &modelAgent{transactionCapacity: math.MaxInt, space: math.MaxInt, callsUntilLost: math.MaxInt}
}

func TestEachSplitCallEndsOnceAndSucceedsOnlyIfStoredOnce(t *testing.T) {
	wiretest.Check(t, func(t *rapid.T) {
		calls := appends(rapid.IntRange(1, 60).Draw(t, "calls"))
		agent := &modelAgent{
			transactionCapacity: rapid.IntRange(1, 70).Draw(t, "transactionCapacity"),
			space:               rapid.IntRange(0, 70).Draw(t, "space"),
			callsUntilLost:      rapid.IntRange(0, 30).Draw(t, "callsUntilLost"),
			bad:                 rapid.SampledFrom(append([]*call{nil}, calls...)).Draw(t, "bad"),
		}
		agent.sendAndResolve(calls)
		for _, c := range calls {
			require.Len(t, c.done, 1)
			require.LessOrEqual(t, agent.stored[c], 1)
			require.Equal(t, agent.stored[c] == 1, c.err == nil)
		}
		require.LessOrEqual(t, len(agent.sizes)-1, agent.callsUntilLost, "nothing is sent on a lost connection")
	})
}

func TestSplittingIsolatesABadEventInLogarithmicCalls(t *testing.T) {
	for bad := range 64 {
		calls, agent := appends(64), healthyAgent()
		agent.bad = calls[bad]
		agent.sendAndResolve(calls)
		require.Len(t, agent.stored, 63)
		require.ErrorIs(t, calls[bad].err, ErrRejected)
		require.Len(t, agent.sizes, 1+2*6)
		require.Empty(t, agent.tooLarge, "a bad event says nothing about size")
	}
}

func TestSplittingTellsAFullChannelFromASmallTransactionCapacity(t *testing.T) {
	full := healthyAgent()
	full.space = 0
	full.sendAndResolve(appends(16))
	require.Equal(t, []int{16, 8, 8, 1}, full.sizes)
	require.Empty(t, full.tooLarge)

	small := healthyAgent()
	small.transactionCapacity = 5
	small.sendAndResolve(appends(16))
	require.Len(t, small.stored, 16)
	require.Equal(t, []int{8}, small.tooLarge)
}
