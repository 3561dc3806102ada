package agent

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/event"
)

const (
	// slowOpenNotice is how often the log says that a channel is still opening.
	slowOpenNotice = 30 * time.Second
	// reopenTimeout keeps a channel that hangs when it is opened again from holding
	// up the supervisor for good. A first Open has no limit, since it may have
	// gigabytes to import.
	reopenTimeout = 2 * time.Minute
)

// A channel counts the calls to a component.Channel, and contains its panics.
type channel struct {
	*unit
	store    component.Channel
	reserver component.Reserver // nil if it cannot reserve
	stateDir string

	putAttempts, puts, putErrors, takeAttempts, takes, takeErrors *atomic.Int64

	broken atomic.Bool // it has panicked since it was opened
	// refusing is whether it has lacked room for a required put, and no event has
	// come or gone since. It can be full for a batch well below its capacity.
	refusing  atomic.Bool
	faultSeen atomic.Pointer[time.Time] // when its Fill first had its present error

	// These are the supervisor's.
	open     bool
	openedAt time.Time
	reopenAt time.Time
	pauses   *backoff.ExponentialBackOff
	last     *task // the latest Open or Close

	// These are the tasks': Open may succeed after the supervisor has given up.
	needsClose  bool
	heldAtClose int64 // events
	closeErr    error // stands until the channel is next open, so that the stop reports it
}

func newChannel(node *loader.Channel, shared *services) *channel {
	reserver, _ := node.Component.(component.Reserver)
	return &channel{
		unit: newUnit("channel", node, shared), store: node.Component, reserver: reserver, stateDir: node.StateDir,
		putAttempts:  node.Counters.Counter("EventPutAttemptCount"),
		puts:         node.Counters.Counter("EventPutSuccessCount"),
		takeAttempts: node.Counters.Counter("EventTakeAttemptCount"),
		takes:        node.Counters.Counter("EventTakeSuccessCount"),
		putErrors:    node.Counters.Counter("EventPutErrorCount"),
		takeErrors:   node.Counters.Counter("EventTakeErrorCount"),
		pauses:       newPauses(),
	}
}

func (c *channel) sameAs(other *channel) bool { return c.sameKeys(other.unit) }

// start opens the channel, unless ctx ends first.
func (c *channel) start(ctx context.Context) error {
	var openErr error
	opening := spawn(ctx, []*task{c.last}, func(ctx context.Context) {
		openErr = c.unit.call(func() error { return c.store.Open(ctx) })
		if openErr == nil {
			c.needsClose, c.closeErr = true, nil
		}
	})
	c.last = opening
	if !c.awaitOpen(ctx, opening) {
		opening.cancel()
		c.beginClose(ctx)
		return fmt.Errorf("%s did not open in time", c)
	}
	if openErr != nil {
		return fmt.Errorf("%s cannot open: %w", c, openErr)
	}
	c.broken.Store(false)
	c.open, c.openedAt = true, time.Now()
	c.markWorking()
	return nil
}

func (c *channel) awaitOpen(ctx context.Context, opening *task) bool {
	if !c.openedAt.IsZero() {
		return opening.wait(ctx, time.Now().Add(reopenTimeout))
	}
	for began := time.Now(); !opening.wait(ctx, time.Now().Add(slowOpenNotice)); {
		if ctx.Err() != nil {
			return false
		}
		c.log.Info("channel is still opening", "for", time.Since(began).Round(time.Second))
	}
	return true
}

// beginClose closes the channel in the background. The result waits for that.
func (c *channel) beginClose(ctx context.Context) (finish func(deadline time.Time) error) {
	closing := spawn(ctx, []*task{c.last}, func(context.Context) {
		if !c.needsClose {
			return
		}
		c.needsClose, c.heldAtClose = false, c.fill().Events
		c.closeErr = c.unit.call(func() error { return c.store.Close(context.Background()) })
	})
	c.open, c.last = false, closing
	return func(deadline time.Time) error {
		if !closing.wait(ctx, deadline) {
			return fmt.Errorf("%s did not close in time, and may lose events", c)
		}
		if c.closeErr != nil {
			return fmt.Errorf("%s did not close cleanly, and may lose events: %w", c, c.closeErr)
		}
		return nil
	}
}

// retryLater sets the time for the next try at opening a channel that failed.
func (c *channel) retryLater(err error) {
	c.markFailing(err)
	c.reopenAt = time.Now().Add(c.pauses.NextBackOff())
}

// call runs the code of an open channel. A panic has the channel restarted.
func (c *channel) call(code func() error) error {
	err := guard(code)
	if err == nil || !isPanic(err) {
		return err
	}
	c.broken.Store(true)
	c.markFailing(err)
	c.reportPanic(err)
	// Not wrapped, or the caller would take the panic for its own.
	return errors.New(err.Error())
}

// reserve sets room aside for a put. It waits for what is left, after spent, of
// the channel's keep-alive or of patience, whichever is longer. last may be nil.
func (c *channel) reserve(ctx context.Context, size component.Size, patience, spent time.Duration, last *lastCall) error {
	c.putAttempts.Add(int64(size.Events))
	err := c.call(func() error {
		wait := max(0, max(c.reserver.KeepAlive(), patience)-spent)
		if last != nil {
			return last.reserve(ctx, c.reserver, size, wait)
		}
		return c.reserver.Reserve(ctx, size, wait)
	})
	if errors.Is(err, component.ErrFull) {
		c.refusing.Store(true)
	}
	return err
}

// noteMovement follows a put or a committed take.
func (c *channel) noteMovement() {
	if c.refusing.Load() {
		c.refusing.Store(false)
	}
}

func (c *channel) unreserve(size component.Size) {
	_ = c.call(func() error { c.reserver.Unreserve(size); return nil }) // call has reported any panic
}

// put must follow reserve, if the channel can reserve.
func (c *channel) put(ctx context.Context, events []event.Event, size component.Size) error {
	if c.reserver == nil {
		c.putAttempts.Add(int64(size.Events))
	}
	err := c.call(func() error { return c.store.Put(ctx, events, size, nil) })
	if err == nil {
		c.puts.Add(int64(size.Events))
		c.noteMovement()
		if c.faultSeen.Load() != nil {
			c.faultSeen.Store(nil)
		}
	} else {
		c.putErrors.Add(1)
	}
	return err
}

// offer puts events if there is room at once.
func (c *channel) offer(ctx context.Context, events []event.Event, size component.Size) error {
	if c.reserver != nil {
		c.putAttempts.Add(int64(size.Events))
		if err := c.call(func() error { return c.reserver.Reserve(ctx, size, 0) }); err != nil {
			return err
		}
	}
	return c.put(ctx, events, size)
}

func (c *channel) fill() (fill component.Fill) {
	_ = c.call(func() error { fill = c.store.Fill(); return nil }) // call has reported any panic
	return fill
}

func (c *channel) status() component.Status {
	status := c.snapshot()
	status.Fill = c.fill()
	status.Full = c.isFull(status.Fill) || errors.Is(status.Err, component.ErrFull)
	return status
}

func (c *channel) isFull(fill component.Fill) bool {
	reached := func(used, limit int64) bool { return limit > 0 && used >= limit }
	return reached(fill.Events, fill.Capacity) || reached(fill.Bytes, fill.ByteCapacity) ||
		(fill.Events > 0 && c.refusing.Load())
}
