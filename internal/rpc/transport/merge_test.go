package transport

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/rpc/batchsize"
	"example.com/millrace/internal/rpc/wire"
)

func callOf(method wire.Method, bytes int) *call {
	c := newCall()
	c.method, c.buffer = method, make([]byte, smallHeadroom+bytes)
	return c
}

func appends(n int) (calls []*call) {
	for range n {
		calls = append(calls, callOf(wire.Append, 1))
	}
	return calls
}

func queueOf(limit int, calls ...*call) *mergeQueue {
	return &mergeQueue{calls: slices.Clone(calls), limit: batchsize.New(limit)}
}

func TestOnlySingleEventsAreMerged(t *testing.T) {
	singles, batch := appends(4), callOf(wire.AppendBatch, 1)
	q := queueOf(3, singles[0], batch, singles[1], singles[2], singles[3])
	require.Equal(t, singles[:3], q.take(nil))
	require.Equal(t, []*call{batch}, q.take(nil))
	require.Equal(t, singles[3:], q.take(nil))
	require.Zero(t, q.len())
}

func TestAnOversizedEventIsTakenAlone(t *testing.T) {
	q := queueOf(10, callOf(wire.Append, MaxCallBytes+1), callOf(wire.Append, 1))
	require.Len(t, q.take(nil), 1)
	require.Equal(t, 1, q.len())
}

func TestCallsJoinABatchOnlyWhileItIsOpenAndHasSpace(t *testing.T) {
	q, single := queueOf(2), callOf(wire.Append, 1)
	require.False(t, q.stored(1), "a lone caller has nobody to merge with")
	require.False(t, q.shouldJoin(single))

	require.True(t, q.stored(2))
	require.True(t, q.shouldJoin(single))
	require.False(t, q.shouldJoin(callOf(wire.AppendBatch, 1)))
	q.closeBatch()
	require.False(t, q.shouldJoin(single))

	require.True(t, q.stored(2))
	q.calls = appends(2)
	require.False(t, q.shouldJoin(single))
	require.False(t, q.stored(2), "a full batch is already waiting")
}
