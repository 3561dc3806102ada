package avro_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

func TestDecodeEventsNeedsTheRightCount(t *testing.T) {
	events := []event.Event{event.NewText("one", map[string]string{"k": "v"}), event.NewText("two", nil)}
	data := avro.Codec{}.AppendEvents(nil, events)

	got, err := avro.DecodeEvents(data, 2)
	require.NoError(t, err)
	require.Equal(t, events, got)

	for _, count := range []int{-1, 0, 1, 3, 1 << 30} {
		_, err := avro.DecodeEvents(data, count)
		require.ErrorIs(t, err, wire.ErrMalformed, "count %d", count)
	}
}
