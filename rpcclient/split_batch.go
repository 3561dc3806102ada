package rpcclient

import (
	"fmt"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/internal/rpc/wire"
)

// A chunk is the events of one call.
type chunk struct {
	events  []event.Event
	size    int // of their bodies and headers
	encoded int // at least their size on the wire
}

// nextChunk returns the first events that go to one host together.
func (r *router) nextChunk(events []event.Event) chunk {
	size := r.batchSize
	if len(events) > size {
		size = r.NextBatchSize()
	}
	return chunkWithin(events, wire.CallSize{Events: size, Bytes: transport.MaxCallBytes})
}

// chunkWithin returns the first events that fit in limit. A larger event is sent alone.
func chunkWithin(events []event.Event, limit wire.CallSize) chunk {
	events = events[:min(len(events), limit.Events)]
	size, encoded := 0, 0
	for i := range events {
		n := events[i].Size()
		more := n + wire.EventOverhead + wire.HeaderOverhead*len(events[i].Headers)
		if encoded+more > limit.Bytes && i > 0 {
			return chunk{events[:i], size, encoded}
		}
		size, encoded = size+n, encoded+more
	}
	return chunk{events, size, encoded}
}

// NextBatchSize returns how many events a sender with a backlog should give to the next
// AppendBatch. Unless [KeyBatchSize] is set, it grows from BatchSize while a Millrace
// agent stores full batches quickly, up to the limit that the agent states. That fills a
// long link and keeps the order.
//
// A program's own client can have a method of this name. Otherwise the result is its
// BatchSize.
func NextBatchSize(client RpcClient) int {
	if growing, ok := client.(interface{ NextBatchSize() int }); ok {
		return max(growing.NextBatchSize(), 1)
	}
	return max(client.BatchSize(), 1)
}

// NextBatchSize returns the largest call that any host takes now, and at least BatchSize.
// A batch is split again for a host that takes less. Hosts that are chosen by key share
// each batch, so their sizes add up.
func (r *router) NextBatchSize() int {
	if !r.growsBatches {
		return r.batchSize
	}
	size := 0
	for _, h := range r.hosts() {
		if r.hashHeader == "" {
			size = max(size, h.batchSize())
		} else {
			size += h.batchSize()
		}
	}
	return max(size, r.batchSize)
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
			return fmt.Errorf("%w: the event at index %d has %d bytes, and %s is %d", ErrTooLarge, i, size, KeyMaxEventSize, limit)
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

// growsBatches reports whether client takes batches of any size, and splits them itself.
func growsBatches(client RpcClient) bool {
	if own, ok := client.(interface{ mayGrow() bool }); ok {
		return own.mayGrow()
	}
	_, ok := client.(interface{ NextBatchSize() int })
	return ok
}

func (r *router) mayGrow() bool { return r.growsBatches }
