package avro

import (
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
// event's headers, at most 4,096, overwrite room if they fit. The event shares
// data's memory, so that must not change.
func DecodeEvent(data []byte, room event.Headers) (event.Event, error) {
	r, headers := newReader(data), room[:0]
	for n := r.block(); n > 0; n = r.block() {
		have := len(headers)
		if n > maxEventHeaders-have {
			return event.Event{}, &wire.LimitError{What: "headers in an event", Limit: maxEventHeaders}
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
