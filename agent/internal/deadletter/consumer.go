package deadletter

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// A Consumer is a [component.Consumer] of one component's dead letters, in the place of
// a channel. A commit erases them from the file. One that fails again is appended to the
// file, where this consumer does not see it.
type Consumer struct {
	transaction
	reader    *Reader
	component string
	lines     *lineReader
	waiting   []Entry // read from the file, and not taken

	// Committed counts the dead letters that have been erased. FailedAgain counts those that
	// were written back to the file, and FirstReason is why the first of them was.
	Committed, FailedAgain int64
	FirstReason            string
}

// Consumer returns a consumer that begins at the start of the file.
func (r *Reader) Consumer(component string) *Consumer {
	c := &Consumer{reader: r, component: component, lines: newLineReader(r.file, r.size)}
	c.consumer = c
	return c
}

// next returns the component's next dead letter, or io.EOF.
func (c *Consumer) next() (Entry, error) {
	for {
		l, err := c.lines.next()
		if err != nil {
			return Entry{}, err
		}
		e, component, _ := c.reader.decoder.DecodeExtra(l.json(), "component") // an invalid line has none
		if component == c.component {
			entry := Entry{Event: e.Clone(), line: l}
			if strings.HasPrefix(component, "source ") {
				entry.Stage = l.stage(&c.reader.decoder)
			}
			return entry, nil
		}
	}
}

// Take implements [component.Consumer]. Its events all have the same [Consumer.Stage].
func (c *Consumer) Take(maxEvents, maxBytes int) (events []event.Event, err error) {
	for len(events) < maxEvents {
		if len(c.waiting) == 0 {
			entry, err := c.next()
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

// NoteFailures records dead letters that have failed again.
func (c *Consumer) NoteFailures(failed []Letter) {
	if len(failed) > 0 {
		c.FailedAgain += int64(len(failed))
		c.FirstReason = cmp.Or(c.FirstReason, failed[0].Reason)
	}
}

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
	t.consumer.Committed += int64(len(t.entries))
	t.entries = nil
	return nil
}

// Rollback implements [component.Transaction].
func (t *transaction) Rollback() {
	t.consumer.waiting, t.entries = slices.Concat(t.entries, t.consumer.waiting), nil
}
