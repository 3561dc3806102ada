package rpcclient

import (
	"fmt"

	"example.com/millrace/event"
	"example.com/millrace/internal/transport"
)

func checkSizes(events []event.Event, limit int) error {
	for i := range events {
		if size := events[i].Size(); size > limit {
			return fmt.Errorf("%w: the one at index %d has %d bytes, and %s is %d", ErrTooLarge, i, size, KeyMaxEventSize, limit)
		}
	}
	return nil
}

// nextChunk returns the first events that fit in one call, and their size. A
// larger event travels alone.
func nextChunk(events []event.Event, batchSize int) (chunk []event.Event, size int) {
	// What the bulkiest encoding adds to an event, and to each of its headers.
	const eventOverhead, headerOverhead = 17, 8
	encoded := 0
	events = events[:min(len(events), batchSize)]
	for i := range events {
		n := events[i].Size()
		encoded += n + eventOverhead + headerOverhead*len(events[i].Headers)
		if encoded > transport.MaxCallBytes && i > 0 {
			return events[:i], size
		}
		size += n
	}
	return events, size
}

func sizeOf(events []event.Event) (size int) {
	for i := range events {
		size += events[i].Size()
	}
	return size
}
