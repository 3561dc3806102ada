package channel

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

// A view yields the events that a store held when the view was made, without a lock.
type view = iter.Seq2[seglog.Batch, error]

// Peek implements [component.Peeker].
func (c *core) Peek(ctx context.Context, visit func([]event.Event) error) (left component.Unreadable, err error) {
	c.mu.RLock() // waits for an Open that is under way
	q := c.queue.Load()
	c.mu.RUnlock()
	if q == nil {
		return left, component.ErrClosed
	}
	onDamage := func(damage seglog.Damage) {
		left.Records++
		left.Events += damage.Events
	}
	var views []view // all are made first, so that they show the same moment
	for _, s := range q.stores {
		views = append(views, s.Peek(onDamage))
	}
	for _, batches := range views {
		for batch, err := range batches {
			if err := cmp.Or(ctx.Err(), channelError(err)); err != nil {
				return left, err
			}
			if err := visit(batch.Events); err != nil {
				return left, err
			}
		}
	}
	if c.queue.Load() != q {
		return left, component.ErrClosed
	}
	return left, nil
}

func (s *memoryStore) Peek(func(seglog.Damage)) view {
	rest := span{end: s.unsaved().end}
	return func(yield func(seglog.Batch, error) bool) {
		for batch := s.copyHead(rest); len(batch.Events) > 0 && yield(batch, nil); batch = s.copyHead(rest) {
			rest.first = batch.First + uint64(len(batch.Events))
		}
	}
}

// copyHead copies up to a page of the first uncommitted events, since a commit clears them.
func (s *memoryStore) copyHead(within span) seglog.Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	for first, end := range s.tally.Uncommitted(within.first, within.end) {
		return seglog.Batch{First: first, Events: slices.Clone(s.pages.head(span{first, end}))}
	}
	return seglog.Batch{}
}
