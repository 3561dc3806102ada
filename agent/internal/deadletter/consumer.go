package deadletter

import (
	"errors"
	"io"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// A Consumer is a [component.Consumer] of one component's dead letters, in the place of
// a channel. A commit erases them from the file. One that fails again is appended to the
// file, where this consumer does not see it.
type Consumer struct {
	transaction
	waiting []Entry // read from the file, and not taken
	reader  *Reader
	done    int64
}

// Consumer goes back to the start of the file. It ends any earlier consumer.
func (r *Reader) Consumer(component string) *Consumer {
	r.Select(component)
	c := &Consumer{reader: r}
	c.consumer = c
	return c
}

// Take implements [component.Consumer]. Its events all have the same [Consumer.Stage].
func (c *Consumer) Take(maxEvents, maxBytes int) (events []event.Event, err error) {
	for len(events) < maxEvents {
		if len(c.waiting) == 0 {
			entry, err := c.reader.Next()
			if errors.Is(err, io.EOF) || err != nil && len(events) > 0 {
				break
			}
			if err != nil {
				return nil, err
			}
			c.waiting = append(c.waiting, entry)
		}
		next := c.waiting[0]
		maxBytes -= next.Event.Size()
		if len(events) > 0 && (maxBytes < 0 || next.Stage != c.Stage()) {
			break
		}
		events, c.entries, c.waiting = append(events, next.Event), append(c.entries, next), c.waiting[1:]
	}
	return events, nil
}

// Stage returns the stage of the dead letters that were taken last.
func (c *Consumer) Stage() Stage { return c.entries[len(c.entries)-1].Stage }

// Committed counts the dead letters that have been erased.
func (c *Consumer) Committed() int64 { return c.done }

// Detach implements [component.Consumer].
func (c *Consumer) Detach() component.Transaction {
	detached := c.transaction
	c.entries = nil
	return &detached
}

// Close implements [component.Consumer]. What is not committed stays in the file.
func (c *Consumer) Close() { c.Rollback() }

type transaction struct {
	consumer *Consumer
	entries  []Entry
}

// Commit implements [component.Transaction].
func (t *transaction) Commit() error {
	if err := t.consumer.reader.Erase(t.entries); err != nil {
		return err
	}
	t.consumer.done += int64(len(t.entries))
	t.entries = nil
	return nil
}

// Rollback implements [component.Transaction].
func (t *transaction) Rollback() {
	t.consumer.waiting, t.entries = slices.Concat(t.entries, t.consumer.waiting), nil
}
