package wire_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

func TestBatchLimitsCountAcrossBlocks(t *testing.T) {
	b := wire.Batch{Limits: wire.Limits{Bytes: 1000, Events: 2, Headers: 2}}
	var e event.Event
	for range 2 {
		_, err := b.AddEvents(1)
		require.NoError(t, err)
		_, err = b.AddHeaders(&e, 1, 1)
		require.NoError(t, err)
	}
	_, err := b.AddEvents(1)
	require.EqualError(t, err, "over the limit of 2 events in a call")
	_, err = b.AddHeaders(&e, 1, 1)
	require.EqualError(t, err, "over the limit of 2 headers in an event")

	b.Reset(990)
	_, err = b.AddEvents(1)
	require.EqualError(t, err, "over the limit of 1000 bytes in a decoded call")
}

func TestHeadersSurviveTheirSlabGrowing(t *testing.T) {
	var m meter
	b := wire.Batch{Limits: wire.Limits{Bytes: 1 << 20, Headers: 1000}, Meter: &m}
	var got, want event.Event
	for i := range 1000 {
		added, err := b.AddHeaders(&got, 1, 1)
		require.NoError(t, err)
		added[0].Key = strconv.Itoa(i)
		want.Headers = append(want.Headers, added[0])
	}
	require.Equal(t, want, got)
	require.Less(t, m.takes, 15)
}
