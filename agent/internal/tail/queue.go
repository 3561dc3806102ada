package tail

import "slices"

// A queue holds the streams that are due a turn. Those that had caught up alternate
// with those that are behind, so that a quiet log never waits for many busy ones.
type queue struct {
	fresh, behind []*stream
	freshWasLast  bool
}

func (q *queue) pop() *stream {
	from := &q.behind
	q.freshWasLast = len(q.fresh) > 0 && (!q.freshWasLast || len(q.behind) == 0)
	if q.freshWasLast {
		from = &q.fresh
	}
	if len(*from) == 0 {
		return nil
	}
	s := (*from)[0]
	(*from)[0], *from = nil, (*from)[1:]
	s.queued = false
	return s
}

// sortNewest puts the last n streams that came in the order in which they were written.
func (q *queue) sortNewest(n int) {
	slices.SortStableFunc(q.fresh[max(0, len(q.fresh)-n):], func(a, b *stream) int {
		return a.stamp.Modified.Compare(b.stamp.Modified)
	})
}

// enqueue gives s a turn if it has anything unread.
func (t *Follower) enqueue(s *stream) {
	if s.unread() {
		t.push(&t.queue.fresh, s)
	}
}

func (t *Follower) push(to *[]*stream, s *stream) {
	if !s.queued && s.file != nil {
		s.queued, s.keptBack, *to = true, false, append(*to, s)
		t.readable.send()
	}
}

// enqueueWaiting gives a turn to the streams that wait for the clock or for another.
func (t *Follower) enqueueWaiting() {
	for s := range t.waiting {
		t.enqueue(s)
	}
	clear(t.waiting)
}

func (t *Follower) nextInQueue() *stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queue.pop()
}
