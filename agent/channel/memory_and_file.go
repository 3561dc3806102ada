package channel

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

var errOpen = errors.New("the channel is already open")

// core is what the memory channel and the file channel have in common.
type core struct {
	capacity  int64
	keepAlive time.Duration
	amountOf  func(component.Size) amount // the capacity that a batch takes

	log        *slog.Logger
	health     *component.Health
	goroutines *component.Goroutines
	stateDir   string
	// These count the records and events that were skipped as damaged.
	damagedRecords, damagedEvents *atomic.Int64
	limiter                       limiter

	// mu is held for reading by a put, and for writing by Open and Close.
	mu    sync.RWMutex
	queue atomic.Pointer[queue] // nil while closed; it changes only while mu is held
}

func (c *core) capacityKeys(defaultCapacity int64) []config.Key {
	return []config.Key{
		config.Int(&c.capacity, "capacity", "Maximum number of events in the channel, including those taken and not yet committed.").
			Default(defaultCapacity).Max(unlimited),
		config.Duration(&c.keepAlive, "keep-alive", "How long a source waits for free capacity, in seconds.").
			Unit(time.Second).Default(3 * time.Second),
		config.Unused("transactionCapacity", "only capacity limits a batch"),
	}
}

func (c *core) configure(setup *component.Setup, defaultCapacity int64, bytes *budget) {
	if c.capacity <= 0 {
		setup.Warn("capacity", "is not positive, so the default is used")
		c.capacity = defaultCapacity
	}
	c.log, c.health, c.goroutines, c.stateDir = setup.Log, setup.Health, setup.Goroutines, setup.StateDir
	c.damagedRecords = setup.Counters.Counter("DamagedRecordCount")
	c.damagedEvents = setup.Counters.Counter("DamagedEventCount")
	c.limiter = limiter{capacity: c.capacity, budget: bytes}
}

// KeepAlive implements [component.Reserver].
func (c *core) KeepAlive() time.Duration { return c.keepAlive }

// NewConsumer implements [component.Channel].
func (c *core) NewConsumer(wake chan<- struct{}) (component.Consumer, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	q := c.queue.Load()
	if q == nil {
		return nil, component.ErrClosed
	}
	return q.newConsumer(wake), nil
}

// Reserve implements [component.Reserver].
func (c *core) Reserve(ctx context.Context, size component.Size, wait time.Duration) error {
	return c.limiter.reserve(ctx, c.amountOf(size), wait)
}

// Overfill implements [component.Reserver].
func (c *core) Overfill(size component.Size) error { return c.limiter.overfill(c.amountOf(size)) }

// Unreserve implements [component.Reserver].
func (c *core) Unreserve(size component.Size) { c.limiter.unreserve(c.amountOf(size)) }

func (c *core) fill() component.Fill {
	fill := c.limiter.fill()
	if q := c.queue.Load(); q != nil {
		fill.Oldest = q.oldest()
	}
	return fill
}

// put consumes a reservation and calls write, during which the channel cannot close. If
// the caller has made no reservation, put first waits for free capacity.
func (c *core) put(ctx context.Context, size component.Size, write func() error) error {
	need := c.amountOf(size)
	c.mu.RLock()
	for !c.limiter.occupy(need) {
		c.mu.RUnlock() // so that Close can end the wait
		if err := c.limiter.reserve(ctx, need, c.keepAlive); err != nil {
			return err
		}
		c.mu.RLock()
	}
	defer c.mu.RUnlock()
	q, err := c.queue.Load(), component.ErrClosed
	if q != nil {
		err = write()
	}
	if err != nil {
		c.limiter.release(need)
		return err
	}
	q.wakeConsumers()
	return nil
}

// closeQueue closes the queue, which ends every transaction. The caller holds mu.
func (c *core) closeQueue() {
	c.limiter.close()
	c.queue.Swap(nil).close()
}
