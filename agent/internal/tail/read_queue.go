package tail

import "slices"

// A queue holds the streams that are waiting for a turn. Those that had caught up alternate
// with those that are behind, so that a quiet log never waits for many busy ones.
type queue struct {
	caughtUp, behind []*stream
	caughtUpWasLast  bool
}

func (t *Follower) nextInQueue() *stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := &t.queue
	from := &q.behind
	q.caughtUpWasLast = len(q.caughtUp) > 0 && (!q.caughtUpWasLast || len(q.behind) == 0)
	if q.caughtUpWasLast {
		from = &q.caughtUp
	}
	if len(*from) == 0 {
		return nil
	}
	s := (*from)[0]
	(*from)[0], *from = nil, (*from)[1:]
	s.queued = false
	return s
}

// sortLastByTime sorts the last n streams that were queued by modification time, oldest first.
func (q *queue) sortLastByTime(n int) {
	slices.SortStableFunc(q.caughtUp[max(0, len(q.caughtUp)-n):], func(a, b *stream) int {
		return a.stat.Modified.Compare(b.stat.Modified)
	})
}

// enqueue gives s a turn if it has anything unread.
func (t *Follower) enqueue(s *stream) {
	if s.unread() {
		t.push(&t.queue.caughtUp, s)
	}
}

func (t *Follower) push(to *[]*stream, s *stream) {
	if !s.queued && s.file != nil {
		s.queued, s.awaitsEnding, *to = true, false, append(*to, s)
		t.readable.Send()
	}
}

// enqueueWaiting queues the streams that are waiting for a timeout or for another stream.
func (t *Follower) enqueueWaiting() {
	for s := range t.waiting {
		t.enqueue(s)
	}
	clear(t.waiting)
}
