package kafka

import (
	"container/list"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/event"
)

// noOffset means that an offset or a leader epoch is unknown.
const noOffset = -1

func at(offset int64) kgo.EpochOffset { return kgo.EpochOffset{Epoch: noOffset, Offset: offset} }

type partitionID struct {
	topic  string
	number int32
}

// A partition tracks this member's progress in one Kafka partition. It is kept after a
// revocation, so that reading can resume if the partition is assigned again.
type partition struct {
	partitionID
	identity topicIdentity
	deleted  atomic.Bool // whether its topic was deleted

	// The queue's lock guards the rest.
	assigned bool
	next     kgo.EpochOffset // the read position
	spans    list.List       // the spans that are read but not committed, in offset order
	inFlight int             // spans in transactions
	logEnd   int64           // as of the latest fetch

	// committed is the last offset that the broker confirmed, and sent is the last one sent.
	// After a commit with no response, the group's offset may be anywhere between them.
	committed, sent int64
}

// safe returns the offset that may be committed.
func (p *partition) safe() kgo.EpochOffset {
	if oldest := p.spans.Front(); oldest != nil {
		return oldest.Value.(*span).start
	}
	return p.next
}

// mayHaveCommitted reports whether this member could have committed offset as the group's
// latest.
func (p *partition) mayHaveCommitted(offset int64) bool {
	return min(p.committed, p.sent) <= offset && offset <= max(p.committed, p.sent)
}

// A payload holds events of one partition, and the offset that follows each.
type payload struct {
	events []event.Event
	after  []kgo.EpochOffset
}

func (p payload) slice(from, to int) payload { return payload{p.events[from:to], p.after[from:to]} }

// A span is a run of consecutive events of one partition. It is either waiting in the queue
// or in a transaction. A span whose payload was dropped is "unloaded", and must be fetched
// again before it can be taken.
type span struct {
	payload
	partition  *partition
	element    *list.Element // in partition.spans
	start, end kgo.EpochOffset
	count      int   // the number of events, even when unloaded
	sequence   int64 // the first event's position in fetch order, across all partitions
	waiting    bool
}

func (s *span) loaded() bool { return len(s.events) > 0 }

// split shortens s to its first n events, which end at the given offset, and returns a new
// span with the rest.
func (s *span) split(n int, end kgo.EpochOffset) *span {
	rest := &span{partition: s.partition, start: end, end: s.end, count: max(0, s.count-n), sequence: s.sequence + int64(n), waiting: s.waiting}
	rest.element = s.partition.spans.InsertAfter(rest, s.element)
	if s.loaded() {
		s.payload, rest.payload = s.slice(0, n), s.slice(n, len(s.events))
	}
	s.end, s.count = end, n
	return rest
}

// finish removes s from its partition, whose safe offset may then pass it.
func (s *span) finish() {
	s.partition.spans.Remove(s.element)
	s.payload, s.waiting = payload{}, false
}

// allSpans returns a copy of p's list of spans, so the caller may finish or split them.
func (p *partition) allSpans() []*span {
	spans := make([]*span, 0, p.spans.Len())
	for e := p.spans.Front(); e != nil; e = e.Next() {
		spans = append(spans, e.Value.(*span))
	}
	return spans
}
