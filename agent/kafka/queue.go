package kafka

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/internal/background"
	"example.com/millrace/internal/pace"
)

// lowWaterSpans is the number of waiting spans at or below which the reader fetches more.
const lowWaterSpans = 2

// A queue holds fetched events until they are taken and committed. Transactions may end in
// any order, and a partition's safe offset never passes an uncommitted event. The queue is
// kept when the reader leaves and rejoins its group.
type queue struct {
	mu         sync.Mutex
	partitions map[partitionID]*partition
	waiting    []*span // spans of assigned partitions, in sequence order
	added      int64   // the number of events ever added
	idle       map[*consumer]struct{}

	// Each signal has one receiver.
	demand           pace.Signal // few spans may be waiting
	unloaded         pace.Signal // a span near the head may lack its payload
	transactionEnded pace.Signal // a transaction has ended
	offsetAdvanced   pace.Signal // a safe offset may have changed
}

func newQueue() *queue {
	return &queue{
		partitions: map[partitionID]*partition{}, idle: map[*consumer]struct{}{},
		demand: pace.NewSignal(), unloaded: pace.NewSignal(),
		transactionEnded: pace.NewSignal(), offsetAdvanced: pace.NewSignal(),
	}
}

// await waits until condition, which it calls with the lock held, returns true. It returns
// false if ctx ends first.
func (q *queue) await(ctx context.Context, changed <-chan struct{}, condition func() bool) bool {
	holds := func() bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		return condition()
	}
	for !holds() {
		if !background.Wait(ctx, changed) {
			return false
		}
	}
	return true
}

// notify wakes the goroutines that can now fetch, refetch or take events.
func (q *queue) notify() {
	if len(q.waiting) <= lowWaterSpans {
		q.demand.Send()
	}
	if q.firstUnloaded() != nil {
		q.unloaded.Send()
	}
	if len(q.waiting) > 0 && q.waiting[0].loaded() {
		for c := range q.idle {
			select {
			case c.wake <- struct{}{}:
			default:
			}
		}
		clear(q.idle)
	}
}

func (q *queue) firstUnloaded() *span {
	for _, s := range q.waiting[:min(len(q.waiting), lowWaterSpans+1)] {
		if !s.loaded() {
			return s
		}
	}
	return nil
}

// enqueue puts s in the queue in sequence order. If its partition is not assigned, s stays
// out of the queue until the partition is resumed.
func (q *queue) enqueue(s *span) {
	s.waiting = true
	switch {
	case !s.partition.assigned:
		s.payload = payload{}
	case !s.loaded() && s.start.Offset >= s.end.Offset: // the log was truncated before s
		s.finish()
	default:
		i := sort.Search(len(q.waiting), func(i int) bool { return q.waiting[i].sequence > s.sequence })
		q.waiting = slices.Insert(q.waiting, i, s)
	}
}

// prune removes finished spans, and those of unassigned partitions, from the queue.
func (q *queue) prune() {
	q.waiting = slices.DeleteFunc(q.waiting, func(s *span) bool { return !s.waiting || !s.partition.assigned })
	q.notify()
	q.offsetAdvanced.Send()
}

// assign begins to read a partition at start. committed is the group's offset.
func (q *queue) assign(id partitionID, identity topicIdentity, start kgo.EpochOffset, committed int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if old := q.partitions[id]; old != nil {
		old.assigned = false
	}
	q.partitions[id] = &partition{partitionID: id, identity: identity, assigned: true, next: start, committed: committed, sent: committed}
	q.prune()
}

// resume continues a partition that this member had before, and returns its read position.
// It returns false if the topic has changed or another member has committed an offset since.
func (q *queue) resume(id partitionID, identity topicIdentity, committed int64) (next kgo.EpochOffset, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := q.partitions[id]
	if p == nil || p.identity != identity || committed != noOffset && !p.mayHaveCommitted(committed) {
		return kgo.EpochOffset{}, false
	}
	p.assigned = false
	q.prune()
	p.assigned, p.committed, p.sent = true, committed, committed

	// Move the read position back over the waiting spans at the end, so that normal polling
	// reads them and they need no refetch.
	spans := p.allSpans()
	for _, s := range slices.Backward(spans) {
		if !s.waiting || s.end.Offset != p.next.Offset {
			break
		}
		p.next = s.start
		s.finish()
	}
	for _, s := range spans {
		if s.waiting {
			q.enqueue(s)
		}
	}
	q.notify()
	return p.next, true
}

// revoke stops delivering the events of the selected partitions. A transaction that commits
// after the handover advances the group's offset only if the partition is resumed.
func (q *queue) revoke(selected func(partitionID) bool) (revoked []*partition) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for id, p := range q.partitions {
		if p.assigned && selected(id) {
			p.assigned, revoked = false, append(revoked, p)
		}
	}
	for _, s := range q.waiting {
		if !s.partition.assigned {
			s.payload = payload{}
		}
	}
	q.prune()
	return revoked
}

// waitForTransactions waits until the partitions have no events in flight, or ctx ends.
func (q *queue) waitForTransactions(ctx context.Context, partitions []*partition) {
	q.await(ctx, q.transactionEnded, func() bool {
		return !slices.ContainsFunc(partitions, func(p *partition) bool { return p.inFlight > 0 })
	})
}

// removeTopic removes the partitions of a deleted topic, and returns the number of records
// known to be unread. Events that are already fetched are still delivered.
func (q *queue) removeTopic(topic string) (unread int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for id, p := range q.partitions {
		if id.topic != topic {
			continue
		}
		delete(q.partitions, id)
		p.deleted.Store(true)
		if p.assigned {
			unread += max(0, p.logEnd-p.next.Offset)
		}
	}
	return unread
}

// hadCommittedOffset reports whether the group is known to have had an offset for a partition.
func (q *queue) hadCommittedOffset(id partitionID) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := q.partitions[id]
	return p != nil && p.committed != noOffset
}

// withCommittedOffset returns the selected partitions for which the group is known to have
// had an offset. It calls selected with the lock held.
func (q *queue) withCommittedOffset(selected func(*partition) bool) (ids []partitionID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for id, p := range q.partitions {
		if p.committed != noOffset && selected(p) {
			ids = append(ids, id)
		}
	}
	return ids
}

// position returns a partition and its read position, or nil if it is not assigned.
func (q *queue) position(id partitionID) (*partition, int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p := q.partitions[id]; p != nil && p.assigned {
		return p, p.next.Offset
	}
	return nil, noOffset
}

// waitForDemand waits until the queue needs more events. It returns false if ctx ends first.
func (q *queue) waitForDemand(ctx context.Context) bool {
	return q.await(ctx, q.demand, func() bool { return len(q.waiting) <= lowWaterSpans })
}

// add appends the events between p's read position and next, and advances the position.
func (q *queue) add(p *partition, fetched payload, next kgo.EpochOffset, logEnd int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := len(fetched.events); n > 0 {
		s := &span{payload: fetched, partition: p, start: p.next, end: fetched.after[n-1], count: n, sequence: q.added}
		s.element = p.spans.PushBack(s)
		q.added += int64(n)
		q.enqueue(s)
		q.notify()
	} else {
		q.offsetAdvanced.Send()
	}
	p.next, p.logEnd = next, logEnd
}

// rewind moves p's read position back to where the log was truncated. Events already read
// past that point are still delivered, but their offsets now belong to other records and
// must not be committed.
func (q *queue) rewind(p *partition, to kgo.EpochOffset) {
	q.mu.Lock()
	defer q.mu.Unlock()
	limit := func(offset *kgo.EpochOffset) {
		if offset.Offset > to.Offset {
			*offset = to
		}
	}
	limit(&p.next)
	for _, s := range p.allSpans() {
		limit(&s.start)
		limit(&s.end)
		for i := range s.after {
			limit(&s.after[i])
		}
		if s.waiting && !s.loaded() && s.start.Offset == s.end.Offset {
			s.finish()
		}
	}
	q.prune()
}

// waitForUnloaded waits for an unloaded span near the head of the queue, and returns its
// partition and first offset. It returns nil if ctx ends first.
func (q *queue) waitForUnloaded(ctx context.Context) (p *partition, from int64) {
	q.await(ctx, q.unloaded, func() bool {
		if s := q.firstUnloaded(); s != nil {
			p, from = s.partition, s.start.Offset
		}
		return p != nil
	})
	return p, from
}

// refetch restores the payloads of p's unloaded spans. fetched holds all of p's events in
// the offset range [from, to). It returns the number of events that Kafka no longer has.
func (q *queue) refetch(p *partition, from, to int64, fetched payload) (gone int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// countBefore is how many of the events precede an offset.
	countBefore := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(fetched.after, offset+1, func(a kgo.EpochOffset, b int64) int { return cmp.Compare(a.Offset, b) })
		return i
	}
	for _, s := range p.allSpans() {
		if !p.assigned || !s.waiting || s.loaded() || s.start.Offset < from || s.start.Offset >= to {
			continue
		}
		part := fetched.slice(countBefore(s.start.Offset), countBefore(s.end.Offset))
		if s.end.Offset > to {
			// The rest of the span cannot have more events than offsets.
			n := max(len(part.events), s.count-int(s.end.Offset-to))
			q.enqueue(s.split(n, at(to)))
		}
		gone += int64(max(0, s.count-len(part.events)))
		s.payload, s.count = part, len(part.events)
		if !s.loaded() {
			s.finish()
		}
	}
	q.prune()
	return gone
}

// offsetsToCommit returns the safe offsets that the group does not have yet, of the assigned
// partitions and of those just revoked. It marks them as sent.
func (q *queue) offsetsToCommit(revoked ...*partition) map[*partition]kgo.EpochOffset {
	q.mu.Lock()
	defer q.mu.Unlock()
	commits := map[*partition]kgo.EpochOffset{}
	for _, p := range q.partitions {
		safe := p.safe()
		if (safe.Offset != p.committed || p.sent != p.committed) && (p.assigned || slices.Contains(revoked, p)) {
			p.sent, commits[p] = safe.Offset, safe
		}
	}
	return commits
}

// confirm records that the broker accepted commits.
func (q *queue) confirm(commits map[*partition]kgo.EpochOffset) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for p, offset := range commits {
		p.committed = offset.Offset
	}
}

func (q *queue) hasUnloaded() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.firstUnloaded() != nil
}
