package channelrunner

import (
	"fmt"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// A Consumer is a [component.Consumer] that counts, and recovers the channel's panics.
type Consumer struct {
	// The current transaction's inner is nil until the first Take.
	transaction
	consumer component.Consumer
	wake     pace.Signal
}

// NewConsumer returns a consumer that is valid until it or the channel is closed. Once
// the consumer has detached a transaction, wake is also signalled when a put has to
// wait.
func (c *Channel) NewConsumer(wake pace.Signal) *Consumer {
	return &Consumer{transaction: transaction{channel: c}, wake: wake}
}

// Take implements [component.Consumer].
func (c *Consumer) Take(maxEvents, maxBytes int) (events []event.Event, err error) {
	channel := c.channel
	err = channel.use(func() (err error) {
		if err := c.attach(); err != nil {
			return err
		}
		events, err = c.consumer.Take(maxEvents, maxBytes)
		return err
	})
	// Flume counts an empty take as an attempt.
	channel.takeAttempts.Add(int64(max(1, len(events))))
	if err != nil {
		channel.takeErrors.Add(1)
		return nil, fmt.Errorf("cannot take from %s: %w", channel, err)
	}
	c.events += len(events)
	return events, nil
}

// attach makes the channel's own consumer, if there is none yet.
func (c *Consumer) attach() error {
	if c.consumer != nil {
		return nil
	}
	consumer, err := c.channel.store.NewConsumer(c.wake)
	if err == nil {
		c.consumer, c.inner = consumer, consumer
	}
	return err
}

// Detach implements [component.Consumer].
func (c *Consumer) Detach() component.Transaction {
	detached := &transaction{channel: c.channel, events: c.events}
	c.channel.do(func() { detached.inner = c.consumer.Detach() })
	c.channel.deferring.Store(c, nil)
	c.events = 0
	return detached
}

// Close implements [component.Consumer].
func (c *Consumer) Close() {
	c.channel.deferring.Delete(c)
	if c.consumer != nil {
		c.channel.do(c.consumer.Close)
	}
}

type transaction struct {
	channel *Channel
	inner   component.Transaction
	events  int
}

// Commit implements [component.Transaction].
func (t *transaction) Commit() error {
	if err := t.channel.use(func() error { return t.inner.Commit() }); err != nil {
		return fmt.Errorf("cannot commit to %s: %w", t.channel, err)
	}
	t.channel.takes.Add(int64(t.events))
	t.channel.clearRefusing()
	t.events = 0
	return nil
}

// Rollback implements [component.Transaction].
func (t *transaction) Rollback() {
	if t.inner != nil {
		t.channel.do(t.inner.Rollback)
	}
	t.events = 0
}
