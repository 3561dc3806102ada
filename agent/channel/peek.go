package channel

import (
	"context"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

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
	var views []seglog.View // all are made first, so that they show the same moment
	for _, s := range q.stores {
		views = append(views, s.Peek(onDamage))
	}
	for _, view := range views {
		if err := view(ctx, visit); err != nil {
			return left, channelError(err)
		}
	}
	if c.queue.Load() != q {
		return left, component.ErrClosed
	}
	return left, nil
}

func (s *memoryStore) Peek(func(seglog.Damage)) seglog.View {
	rest := span{end: s.unsaved().end}
	return func(ctx context.Context, visit func([]event.Event) error) error {
		for ctx.Err() == nil {
			batch := s.copyHead(rest)
			if len(batch.Events) == 0 {
				return nil
			}
			if err := visit(batch.Events); err != nil {
				return err
			}
			rest.first = batch.First + uint64(len(batch.Events))
		}
		return ctx.Err()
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
