package channelrunner

import (
	"context"
	"fmt"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/backlog"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// One transaction of a skip has at most this size.
const (
	skipEvents = 1000
	skipBytes  = 8 << 20
)

const skipReason = "skipped with millrace channel skip"

// CanPeek reports whether Peek works.
func (c *Channel) CanPeek() bool {
	_, ok := c.store.(component.Peeker)
	return ok
}

// Peek is [component.Peeker.Peek].
func (c *Channel) Peek(ctx context.Context, visit func([]event.Event) error) (left component.Unreadable, err error) {
	err = c.use(func() (err error) {
		left, err = c.store.(component.Peeker).Peek(ctx, visit)
		return err
	})
	return left, err
}

// Dir returns the directory to which the channel writes its events.
func (c *Channel) Dir() string { return backlog.DirOf(c.store, c.StateDir) }

// Uses reports whether the channel delivers the events in the directory logDir.
func (c *Channel) Uses(logDir string) bool {
	return logDir == c.StateDir || backlog.InDataDirs(c.store, logDir)
}

// Skip moves up to count events from the head of the channel to the dead-letter file, and
// returns how many. It first calls stopSinks, which must make them roll back what they hold.
func (c *Channel) Skip(ctx context.Context, count int64, to *deadletter.File, stopSinks func() error) (skipped int64, err error) {
	consumer := c.NewConsumer(pace.NewSignal())
	defer consumer.Close()
	// A channel that reads from elsewhere may forget its head once it has no consumer.
	if err := c.use(consumer.attach); err != nil {
		return 0, fmt.Errorf("%s: %w", c, err)
	}
	if err := stopSinks(); err != nil {
		return 0, err
	}
	file := to.Writer(c.String(), c.Log, c.Counters)
	for skipped < count && ctx.Err() == nil {
		events, err := consumer.Take(int(min(count-skipped, skipEvents)), skipBytes)
		if len(events) == 0 {
			return skipped, err
		}
		deadLetters := make([]deadletter.Letter, len(events))
		for i, e := range events {
			deadLetters[i] = deadletter.Letter{Event: e, Reason: skipReason}
		}
		if err := file.Write(deadLetters, false); err != nil {
			return skipped, err
		}
		if err := consumer.Commit(); err != nil {
			return skipped, err
		}
		skipped += int64(len(deadLetters))
	}
	if skipped < count {
		return skipped, context.Cause(ctx)
	}
	return skipped, nil
}

// PutBack appends skipped events to the channel, and starts to save them. Unless it fails,
// ack is told when they are safe.
func (c *Channel) PutBack(ctx context.Context, events []event.Event, ack component.Ack) error {
	size, receipt := component.SizeOf(events), component.NewReceipt(ack)
	if c.CanReserve() {
		if err := c.Reserve(ctx, size, Wait{}); err != nil {
			return err
		}
	}
	if err := c.Put(ctx, events, size, receipt); err != nil {
		return err
	}
	receipt.Release()
	c.Flush()
	return nil
}
