package avro

import (
	"math"
	"slices"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

// maxEventHeaders keeps a few bytes from decoding into many times as much memory.
const maxEventHeaders = 4096

// AppendEvent appends e as one bare AvroFlumeEvent, the form that Flume gives an
// event in Kafka.
func AppendEvent(dst []byte, e *event.Event) []byte {
	if len(e.Headers) > 0 {
		dst = appendCount(dst, len(e.Headers))
		for i := range e.Headers {
			dst = appendBytes(dst, e.Headers[i].Key)
			dst = appendBytes(dst, e.Headers[i].Value)
		}
	}
	return appendBytes(append(dst, endOfBlocks), e.Body)
}

// DecodeEvent reads what [AppendEvent] wrote, which must be all of data. The
// event's headers, at most 4,096, are stored in buffer if they fit. The event shares
// data's memory, so that must not change.
func DecodeEvent(data []byte, buffer event.Headers) (event.Event, error) {
	r, headers := newReader(data), buffer[:0]
	for n := r.block(); n > 0; n = r.block() {
		have := len(headers)
		if n > maxEventHeaders-have {
			return event.Event{}, &wire.LimitError{What: wire.HeadersInAnEvent, Limit: maxEventHeaders}
		}
		headers = slices.Grow(headers, n)[:have+n]
		r.Headers(headers[have:], wire.Zigzag)
	}
	body := r.bytes()
	if err := r.Finish(); err != nil {
		return event.Event{}, err
	}
	return event.Event{Headers: headers, Body: body}, nil
}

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
