package avro

import (
	"math"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

// DecodeEvents reads what [Codec.AppendEvents] wrote for count events, which
// must be all of data. The events share data's memory, so it must not change.
func DecodeEvents(data []byte, count int) ([]event.Event, error) {
	r := newReader(data)
	// The length of data bounds every count, so no further limit is needed.
	batch := wire.Batch{Limits: wire.Limits{Bytes: math.MaxInt, Events: math.MaxInt, Headers: math.MaxInt}}
	r.events(&batch, r.Count(uint64(count), minItemSize))
	if err := r.Finish(); err != nil {
		return nil, err
	}
	return batch.Events(), nil
}
