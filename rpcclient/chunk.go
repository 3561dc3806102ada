package rpcclient

import (
	"fmt"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/transport"
)

// A chunk is the events of one call.
type chunk struct {
	events  []event.Event
	size    int // of their bodies and headers
	encoded int // at least their size on the wire
}

// nextChunk returns the first events that fit in one call. A larger event
// is sent alone.
func nextChunk(events []event.Event, batchSize int) chunk {
	// What the least compact encoding adds to an event, and to each of its headers.
	const eventOverhead, headerOverhead = 17, 8
	events = events[:min(len(events), batchSize)]
	size, encoded := 0, 0
	for i := range events {
		n := events[i].Size()
		more := n + eventOverhead + headerOverhead*len(events[i].Headers)
		if encoded+more > transport.MaxCallBytes && i > 0 {
			return chunk{events[:i], size, encoded}
		}
		size, encoded = size+n, encoded+more
	}
	return chunk{events, size, encoded}
}

// checkSizes reports an event that is over limit. Most batches are one small
// chunk, and need not be measured again.
func checkSizes(events []event.Event, first chunk, limit int) error {
	from := 0
	if first.size <= limit {
		from = len(first.events)
	}
	for i := from; i < len(events); i++ {
		if size := events[i].Size(); size > limit {
			return fmt.Errorf("%w: the one at index %d has %d bytes, and %s is %d", ErrTooLarge, i, size, KeyMaxEventSize, limit)
		}
	}
	return nil
}

func sizeOf(events []event.Event) (size int) {
	for i := range events {
		size += events[i].Size()
	}
	return size
}
