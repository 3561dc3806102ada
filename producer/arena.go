package producer

import (
	"slices"
	"sync"
)

const (
	smallestPage = 64
	largestPage  = 64 << 10
)

// A page is a piece of the buffer.
type page struct {
	data  []byte
	next  *page // where a span continues if it runs past the end of data
	spans int   // how many unreleased spans have bytes in it
}

// A span is bytes that start in one page, and may go on through the next ones.
type span struct {
	page          *page
	start, length int
}

// ownSpan returns data as a span with a page of its own.
func ownSpan(data []byte) span { return span{page: &page{data: data, spans: 1}, length: len(data)} }

// whole returns the span's bytes, if they are all in one page.
func (s span) whole() ([]byte, bool) {
	if end := s.start + s.length; end <= len(s.page.data) {
		return s.page.data[s.start:end:end], true
	}
	return nil, false
}

// parts yields each page of the span, and the span's bytes in it.
func (s span) parts(yield func(*page, []byte) bool) {
	for {
		part := s.page.data[s.start:min(s.start+s.length, len(s.page.data))]
		if len(part) == s.length {
			yield(s.page, part)
			return
		}
		rest := span{page: s.page.next, length: s.length - len(part)}
		if !yield(s.page, part) {
			return
		}
		s = rest
	}
}

// An arena stores bytes end to end in pages of one size, so that any mix of
// events wastes no space and makes no garbage. Free pages wait in a pool: a busy
// producer reuses them, and an idle one loses them to the garbage collector.
type arena struct {
	pageSize int
	maxBytes int
	current  *page // being filled, or nil
	used     int   // of current
	free     sync.Pool
}

func newArena(maxBytes int) arena {
	return arena{pageSize: min(max(maxBytes/16, smallestPage), largestPage), maxBytes: maxBytes}
}

// store copies head and then tail into one span.
func (a *arena) store(head, tail []byte) span {
	if len(head)+len(tail) > a.maxBytes {
		return ownSpan(slices.Concat(head, tail)) // so that decoding does not copy it
	}
	if a.current == nil || a.used == a.pageSize {
		a.nextPage()
	}
	s := span{page: a.current, start: a.used, length: len(head) + len(tail)}
	a.current.spans++
	a.write(head)
	a.write(tail)
	return s
}

func (a *arena) write(data []byte) {
	for {
		n := copy(a.current.data[a.used:], data)
		a.used += n
		data = data[n:]
		if len(data) == 0 {
			return
		}
		full := a.current
		a.nextPage()
		full.next = a.current
		a.current.spans++
	}
}

func (a *arena) nextPage() {
	pg, ok := a.free.Get().(*page)
	if !ok {
		pg = &page{data: make([]byte, a.pageSize)}
	}
	a.current, a.used = pg, 0
}

// release frees the pages that no other span touches.
func (a *arena) release(s span) {
	if _, ok := s.whole(); ok && s.page.spans > 1 {
		s.page.spans--
		return
	}
	for pg := range s.parts {
		pg.spans--
		if pg.spans > 0 || len(pg.data) != a.pageSize {
			continue
		}
		if pg == a.current {
			a.current = nil
		}
		pg.next = nil
		a.free.Put(pg)
	}
}
