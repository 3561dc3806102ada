package channel

import (
	"sync"
	"unsafe"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// pageEvents makes a page just under 24 KiB, one of the allocator's sizes.
const pageEvents = 511

type page struct {
	removed int
	events  [pageEvents]event.Event
}

// freePages holds pages whose events have all been removed.
var freePages = sync.Pool{New: func() any { return new(page) }}

// pages hold events by their numbers, and grow and shrink a page at a time.
type pages struct {
	list    []*page // nil for one whose events have all been removed
	dropped uint64  // how many pages came before list[0]
}

// A span is the event numbers from first up to, but not including, end.
type span struct{ first, end uint64 }

func (s span) len() int { return int(s.end - s.first) }

// intersect returns the numbers that are in both spans, which must overlap or touch.
func (s span) intersect(other span) span {
	return span{max(s.first, other.first), min(s.end, other.end)}
}

// add appends events. first is the number after the last one added.
func (p *pages) add(first uint64, events []event.Event) {
	for len(events) > 0 {
		if first%pageEvents == 0 {
			p.list = append(p.list, freePages.Get().(*page))
		}
		n := copy(p.list[len(p.list)-1].events[first%pageEvents:], events)
		first, events = first+uint64(n), events[n:]
	}
}

// head returns the first events of s, as far as they are in one page.
func (p *pages) head(s span) []event.Event {
	if s.len() == 0 {
		return nil
	}
	rest := p.list[s.first/pageEvents-p.dropped].events[s.first%pageEvents:]
	return rest[:min(len(rest), s.len())]
}

func (p *pages) at(number uint64) *event.Event {
	return &p.list[number/pageEvents-p.dropped].events[number%pageEvents]
}

// remove drops the events of s, and returns the memory that they used.
func (p *pages) remove(s span) (freed amount) {
	for s.len() > 0 {
		events := p.head(s)
		freed = freed.plus(footprint(component.SizeOf(events)))
		clear(events)
		slot := &p.list[s.first/pageEvents-p.dropped]
		(*slot).removed += len(events)
		if (*slot).removed == pageEvents {
			(*slot).removed = 0
			freePages.Put(*slot)
			*slot = nil
		}
		s.first += uint64(len(events))
	}
	for len(p.list) > 0 && p.list[0] == nil {
		p.list, p.dropped = p.list[1:], p.dropped+1
	}
	return freed
}

// footprint is the memory that a batch takes.
func footprint(size component.Size) amount {
	overhead := size.Events*int(unsafe.Sizeof(event.Event{})) + size.Headers*int(unsafe.Sizeof(event.Header{}))
	return amount{events: int64(size.Events), bytes: int64(size.Bytes) + int64(overhead)}
}
