package channelrunner

import (
	"context"
	"errors"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// CanReserve reports whether Reserve must come before Put.
func (c *Channel) CanReserve() bool { return c.reserver != nil }

// A Wait says how long to wait for capacity.
type Wait struct {
	// The wait is the channel's keep-alive or AtLeast, whichever is longer, less Spent.
	AtLeast, Spent time.Duration
	// Overflow is set for a source that cannot refuse its senders.
	Overflow *Overflow
}

// Reserve takes capacity for a Put.
func (c *Channel) Reserve(ctx context.Context, size component.Size, wait Wait) error {
	c.putAttempts.Add(int64(size.Events))
	return c.use(func() error {
		if err := c.reserver.Reserve(ctx, size, 0); !errors.Is(err, component.ErrFull) {
			return err
		}
		return c.awaitCapacity(ctx, size, wait)
	})
}

func (c *Channel) awaitCapacity(ctx context.Context, size component.Size, wait Wait) (err error) {
	c.waitingPuts.Add(1)
	defer c.waitingPuts.Add(-1)
	// Open batches may be all that fills the channel.
	for consumer := range c.deferring.Range {
		consumer.(*Consumer).wake.Send()
	}
	timeout := max(0, max(c.reserver.KeepAlive(), wait.AtLeast)-wait.Spent)
	if wait.Overflow != nil {
		err = wait.Overflow.reserve(ctx, c.reserver, size, timeout)
	} else {
		err = c.reserver.Reserve(ctx, size, timeout)
	}
	if errors.Is(err, component.ErrFull) {
		c.refusing.Store(true)
	}
	return err
}

// Unreserve gives back what no Put will use.
func (c *Channel) Unreserve(size component.Size) { c.do(func() { c.reserver.Unreserve(size) }) }

// Put is [component.Channel.Put].
func (c *Channel) Put(ctx context.Context, events []event.Event, size component.Size, receipt *component.Receipt) error {
	if c.reserver == nil {
		c.putAttempts.Add(int64(size.Events))
	}
	if err := c.use(func() error { return c.store.Put(ctx, events, size, receipt) }); err != nil {
		c.putErrors.Add(1)
		return err
	}
	c.Tap.Offer(events)
	c.puts.Add(int64(size.Events))
	c.clearRefusing()
	return nil
}

// ReserveNow reserves capacity, without waiting, for as many of the first events as it can,
// and returns their size. The error says why the rest do not fit. size is the size of events.
func (c *Channel) ReserveNow(ctx context.Context, events []event.Event, size component.Size) (component.Size, error) {
	if c.reserver == nil {
		return size, nil
	}
	c.putAttempts.Add(int64(size.Events))
	var refusal error
	for size.Events > 0 {
		err := c.use(func() error { return c.reserver.Reserve(ctx, size, 0) })
		if err == nil {
			break
		}
		if !errors.Is(err, component.ErrFull) && !errors.Is(err, component.ErrNeverFits) {
			return component.Size{}, err
		}
		fill, n := c.Fill(), size.Events/2
		if free := int(fill.Capacity - fill.Events); fill.Capacity > 0 && free < size.Events {
			n = max(free, 0)
		}
		size, refusal = component.SizeOf(events[:n]), err
	}
	return size, refusal
}

// clearRefusing is called after a put or a committed take.
func (c *Channel) clearRefusing() {
	if c.refusing.Load() {
		c.refusing.Store(false)
	}
}
