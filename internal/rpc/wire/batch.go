package wire

import (
	"unsafe"

	"example.com/millrace/event"
)

// Limits bound one call.
type Limits struct {
	Bytes   int // of the message and the slices decoded from it
	Events  int
	Headers int // of one event
}

const (
	eventSize  = int(unsafe.Sizeof(event.Event{}))
	headerSize = int(unsafe.Sizeof(event.Header{}))
	// maxSlabHeaders caps what a wrong guess about later events can waste.
	maxSlabHeaders = 4096
)

// A Batch collects the events of one call. It allocates one slice for the
// events and, usually, one for all of their headers.
type Batch struct {
	Limits Limits
	Meter  Meter  // optional
	Spare  *Spare // optional

	events []event.Event
	slab   []event.Header // the headers returned so far, with capacity for more
	size   int
}

// Reset drops the events and prepares for a message of the given size.
func (b *Batch) Reset(messageSize int) {
	b.events, b.slab, b.size = nil, nil, messageSize
}

// Events returns the events added since the last reset.
func (b *Batch) Events() []event.Event { return b.events }

// AddEvents adds n empty events and returns them, to be filled in.
func (b *Batch) AddEvents(n int) ([]event.Event, error) {
	have := len(b.events)
	if n > b.Limits.Events-have {
		return nil, &LimitError{What: "events in a call", Limit: b.Limits.Events}
	}
	if have+n > cap(b.events) {
		capacity := max(have+n, 2*have)
		if err := b.take((capacity - cap(b.events)) * eventSize); err != nil {
			return nil, err
		}
		b.events = append(b.Spare.makeEvents(capacity), b.events...)
	}
	b.events = b.events[:have+n]
	return b.events[have:], nil
}

// AddHeaders adds n empty headers to e, which must be the event being decoded,
// and returns them to be filled in. The number of events still to be decoded,
// e included, sizes the allocation.
func (b *Batch) AddHeaders(e *event.Event, n, eventsLeft int) ([]event.Header, error) {
	have := len(e.Headers)
	if n > b.Limits.Headers-have {
		return nil, &LimitError{What: HeadersInAnEvent, Limit: b.Limits.Headers}
	}
	if n > cap(b.slab)-len(b.slab) {
		guess := int(min(int64(n)*int64(eventsLeft), maxSlabHeaders))
		capacity := max(guess, have+n, 2*have)
		if err := b.take(capacity * headerSize); err != nil {
			return nil, err
		}
		b.slab = append(b.Spare.makeHeaders(capacity), e.Headers...)
	}
	end := len(b.slab) + n
	b.slab = b.slab[:end]
	e.Headers = b.slab[end-n-have : end : end]
	return e.Headers[have:], nil
}

func (b *Batch) take(n int) error {
	if n > b.Limits.Bytes-b.size {
		return &LimitError{What: "bytes in a decoded call", Limit: b.Limits.Bytes}
	}
	b.size += n
	if b.Meter == nil {
		return nil
	}
	return b.Meter.Take(n)
}
