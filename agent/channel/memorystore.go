package channel

import (
	"math"
	"sort"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

// A memoryStore holds events in memory until they are committed. It also tracks which of
// them have a copy in the save log, and when each batch can be acknowledged to its
// source.
type memoryStore struct {
	limiter *limiter

	mu       sync.Mutex
	pages    pages
	tally    seglog.Tally
	readTo   uint64 // the number of the next event to hand out
	receipts receipts
	savedTo  uint64 // each event before it is committed, copied, or not to be saved
	copies   []diskCopy
}

// A diskCopy says where consecutive events are in the save log.
type diskCopy struct {
	span
	log      *logStore
	logFirst uint64
}

// commit removes from the log the copies of those events that are in s. Copies take no
// capacity, so it frees none.
func (c diskCopy) commit(s span) {
	s = s.intersect(c.span)
	_ = c.log.Log.Commit(c.logFirst+s.first-c.first, s.len()) // it fails only if the log is closed, and so empty
}

func (s *memoryStore) add(events []event.Event, receipt *component.Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.tally.End()
	s.pages.add(first, events)
	s.tally.Add(len(events))
	if receipt != nil && len(events) > 0 {
		s.receipts.hold(span{first, s.tally.End()}, receipt)
	}
}

func (s *memoryStore) Read() (seglog.Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := seglog.Batch{First: s.readTo, Events: s.pages.head(span{s.readTo, s.tally.End()})}
	s.readTo += uint64(len(batch.Events))
	return batch, nil
}

func (s *memoryStore) Reread(first uint64, count int) (seglog.Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return seglog.Batch{First: first, Events: s.pages.head(span{first, first + uint64(count)})}, nil
}

func (s *memoryStore) Commit(first uint64, count int) error {
	s.limiter.release(s.remove(span{first, first + uint64(count)}))
	return nil
}

func (s *memoryStore) remove(done span) amount {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Commit(done.first, done.len())
	s.receipts.commit(done)
	from := sort.Search(len(s.copies), func(i int) bool { return s.copies[i].end > done.first })
	for _, c := range s.copies[from:] {
		if c.first >= done.end {
			break
		}
		c.commit(done)
	}
	for len(s.copies) > 0 && s.copies[0].end <= s.tally.Floor() {
		s.copies = s.copies[1:]
	}
	return s.pages.remove(done)
}

func (s *memoryStore) Oldest() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tally.Oldest()
}

// unsaved returns the range in which there may be events to save.
func (s *memoryStore) unsaved() span {
	s.mu.Lock()
	defer s.mu.Unlock()
	return span{max(s.savedTo, s.tally.Floor()), s.tally.End()}
}

// A chunk is the events that one write adds to the save log.
type chunk struct {
	events []event.Event
	spans  []span // their numbers
	end    uint64 // where the next chunk begins
}

// nextChunk returns the uncommitted events from savedTo up to the number end, or about
// maxBytes of them. It leaves out those whose receipts are excluded.
func (s *memoryStore) nextChunk(end uint64, maxBytes int, excluded func(*component.Receipt) bool) chunk {
	s.mu.Lock()
	defer s.mu.Unlock()
	var c chunk
	for first, gapEnd := range s.tally.Uncommitted(s.savedTo, end) {
		for part := range s.receipts.without(span{first, gapEnd}, excluded) {
			next := part.first
			for ; next < part.end && maxBytes > 0; next++ {
				e := s.pages.at(next)
				c.events = append(c.events, *e)
				maxBytes -= e.Size() + savedEventOverhead
			}
			c.spans = append(c.spans, span{part.first, next})
			if maxBytes <= 0 {
				c.end = next
				return c
			}
		}
	}
	c.end = end
	return c
}

// markSaved notes that c is in log, from the number logFirst on.
func (s *memoryStore) markSaved(c chunk, log *logStore, logFirst uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, part := range c.spans {
		saved := diskCopy{span: part, log: log, logFirst: logFirst}
		logFirst += uint64(part.len())
		s.copies = append(s.copies, saved)

		// Sinks may have committed some while they were being written.
		from := part.first
		for first, end := range s.tally.Uncommitted(part.first, part.end) {
			saved.commit(span{from, first})
			from = end
		}
		saved.commit(span{from, part.end})
	}
	if c.end > s.savedTo {
		s.receipts.saved(span{s.savedTo, c.end})
		s.savedTo = c.end
	}
}

// forgetCopies drops the copies in the save log, so that every event is saved again.
func (s *memoryStore) forgetCopies() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.copies {
		c.commit(c.span)
	}
	s.copies, s.savedTo = nil, 0
}

// atRisk returns the events that are not saved and that no source can read again.
func (s *memoryStore) atRisk() []event.Event {
	return s.nextChunk(s.unsaved().end, math.MaxInt, func(*component.Receipt) bool { return true }).events
}

func (s *memoryStore) discardReceipts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receipts.discard()
}
