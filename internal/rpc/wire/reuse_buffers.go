package wire

import "example.com/millrace/event"

// A Spare reuses one call's memory for the next. With a nil Spare, every call gets
// memory of its own.
type Spare struct {
	message spareSlice[byte]
	events  spareSlice[event.Event]
	headers spareSlice[event.Header]
}

// Release makes the memory that s has returned available again.
func (s *Spare) Release() { s.message.taken, s.events.taken, s.headers.taken = false, false, false }

func (s *Spare) makeMessage(n int) []byte {
	if s == nil {
		return make([]byte, 0, n)
	}
	return s.message.make(n)
}

func (s *Spare) makeEvents(n int) []event.Event {
	if s == nil {
		return make([]event.Event, 0, n)
	}
	events := s.events.make(n)
	clear(events[:n])
	return events
}

func (s *Spare) makeHeaders(n int) []event.Header {
	if s == nil {
		return make([]event.Header, 0, n)
	}
	return s.headers.make(n)
}

type spareSlice[T any] struct {
	items []T
	taken bool
}

// make returns an empty slice of capacity n. The memory behind it is at most
// about twice that, so that a peer holds little more than it is charged for.
func (s *spareSlice[T]) make(n int) []T {
	const slack = 256
	if s.taken || n > cap(s.items) || cap(s.items) > 2*n+slack {
		s.items = make([]T, 0, n)
	}
	s.taken = true
	return s.items[:0:n]
}
