package kafka

import (
	"container/list"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/event"
)

// noOffset stands for an offset, or a leader epoch, that is unknown.
const noOffset = -1

func at(offset int64) kgo.EpochOffset { return kgo.EpochOffset{Epoch: noOffset, Offset: offset} }

type partitionID struct {
	topic  string
	number int32
}

// A partition is how far a member has come in one. It outlasts its assignment, in
// case that comes back.
type partition struct {
	partitionID
	identity topicIdentity
	deleted  atomic.Bool // with its topic

	// The queue's lock guards the rest.
	assigned bool
	next     kgo.EpochOffset // the read position
	spans    list.List       // what has been read and is not done, by offset
	inFlight int             // spans in transactions
	logEnd   int64           // as of the latest fetch

	// committed is the group's offset. After a commit with no answer, that may be
	// anything up to sent.
	committed, sent int64
}

// safe returns the offset that may be committed.
func (p *partition) safe() kgo.EpochOffset {
	if oldest := p.spans.Front(); oldest != nil {
		return oldest.Value.(*span).start
	}
	return p.next
}

// wasLastToCommit reports whether the group's offset is this member's doing.
func (p *partition) wasLastToCommit(offset int64) bool {
	return min(p.committed, p.sent) <= offset && offset <= max(p.committed, p.sent)
}

// A payload is some events of a partition, with the offset that follows each.
type payload struct {
	events []event.Event
	after  []kgo.EpochOffset
}

func (p payload) slice(from, to int) payload { return payload{p.events[from:to], p.after[from:to]} }

// A span is consecutive events of one partition. It is either waiting in the
// queue or in a transaction. Without its payload it has to be fetched again.
type span struct {
	payload
	partition  *partition
	element    *list.Element // in partition.spans
	start, end kgo.EpochOffset
	count      int   // of events
	serial     int64 // of the first event, among those of all partitions
	waiting    bool
}

func (s *span) loaded() bool { return len(s.events) > 0 }

// split leaves s its first n events, which end at the given offset, and returns a
// span of the others.
func (s *span) split(n int, end kgo.EpochOffset) *span {
	rest := &span{partition: s.partition, start: end, end: s.end, count: max(0, s.count-n), serial: s.serial + int64(n), waiting: s.waiting}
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
