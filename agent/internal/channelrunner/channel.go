// Package channelrunner opens and closes a channel, counts the calls to it, and recovers
// its panics.
package channelrunner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
)

const (
	// slowOpenLogInterval is how often the log says that a channel is still opening.
	slowOpenLogInterval = 30 * time.Second
	// reopenTimeout keeps a channel that hangs when it is opened again from blocking the
	// supervisor forever. A first Open has no limit, since it may have gigabytes to
	// import.
	reopenTimeout = 2 * time.Minute
	// saveStallTimeout is how long a save may go without progress, once its deadline
	// has passed.
	saveStallTimeout = 30 * time.Second
)

// A Channel runs a [component.Channel]. The methods in this file that open or close it
// may be called only by the supervisor, and all others are safe for concurrent use.
type Channel struct {
	*lifecycle.Unit
	StateDir string

	store    component.Channel
	reserver component.Reserver // nil if it cannot reserve

	putAttempts, puts, putErrors, takeAttempts, takes, takeErrors *atomic.Int64

	broken atomic.Bool // it has panicked since it was opened
	// refusing is set when a required put has failed for lack of capacity, and cleared by
	// the next put or committed take. A channel well below its capacity can still be too
	// full for a large batch.
	refusing    atomic.Bool
	refusals    refusals
	waitingPuts atomic.Int64
	deferring   sync.Map // of the *Consumer that have detached a transaction

	// Only the supervisor uses these.
	open     bool
	openedAt time.Time
	reopenAt time.Time
	backoff  *backoff.ExponentialBackOff
	last     *lifecycle.Task // the latest Open or Close

	// Only the open and close tasks use these, since Open may succeed after the supervisor
	// has stopped waiting.
	needsClose bool
	closeErr   error // kept until the channel is next open, so that the stop reports it
}

// New returns a channel that is closed.
func New(node *loader.Channel, panics lifecycle.Panics) *Channel {
	reserver, _ := node.Component.(component.Reserver)
	c := &Channel{
		Unit:     lifecycle.NewUnit(lifecycle.ChannelRole, node, panics),
		StateDir: node.StateDir, store: node.Component, reserver: reserver,
		putAttempts:  node.Counters.Counter("EventPutAttemptCount"),
		puts:         node.Counters.Counter("EventPutSuccessCount"),
		takeAttempts: node.Counters.Counter("EventTakeAttemptCount"),
		takes:        node.Counters.Counter("EventTakeSuccessCount"),
		putErrors:    node.Counters.Counter("EventPutErrorCount"),
		takeErrors:   node.Counters.Counter("EventTakeErrorCount"),
		refusals:     refusals{bySource: map[string]refusal{}},
		backoff:      lifecycle.NewBackoff(),
	}
	node.Goroutines.OnPanic(func(err *component.PanicError) { c.panicked(err) })
	return c
}

// SameAs reports whether c can keep running in place of other, which a reload has built.
func (c *Channel) SameAs(other *Channel) bool { return c.SameKeys(other.Unit) }

// IsOpen reports whether Open has succeeded, and BeginClose has not followed.
func (c *Channel) IsOpen() bool { return c.open }

// IsBroken reports whether the channel is open, and has panicked.
func (c *Channel) IsBroken() bool { return c.open && c.broken.Load() }

// Open opens the channel if it is closed, unless ctx ends first.
func (c *Channel) Open(ctx context.Context) error {
	if c.open {
		return nil
	}
	var openErr error
	opening := lifecycle.Spawn(ctx, func(ctx context.Context) {
		c.broken.Store(false)
		openErr = c.Call(func() error { return c.store.Open(ctx) })
		if openErr == nil {
			c.needsClose, c.closeErr = true, nil
		}
	}, c.last)
	c.last = opening
	if !c.awaitOpen(ctx, opening) {
		opening.Stop(time.Now())
		c.BeginClose(ctx, time.Now())
		return fmt.Errorf("%s did not open in time", c)
	}
	if openErr != nil {
		return fmt.Errorf("%s cannot open: %w", c, openErr)
	}
	c.open, c.openedAt = true, time.Now()
	c.MarkWorking()
	return nil
}

func (c *Channel) awaitOpen(ctx context.Context, opening *lifecycle.Task) bool {
	if !c.openedAt.IsZero() {
		return opening.Wait(ctx, time.Now().Add(reopenTimeout))
	}
	for began := time.Now(); !opening.Wait(ctx, time.Now().Add(slowOpenLogInterval)); {
		if ctx.Err() != nil {
			return false
		}
		c.Log.Info("channel is still opening", "for", time.Since(began).Round(time.Second))
	}
	return true
}

// BeginClose closes the channel in the background, and gives it until deadline. The
// returned function waits for the close until the time that it is passed, and after that
// for as long as a save makes progress.
func (c *Channel) BeginClose(ctx context.Context, deadline time.Time) (wait func(time.Time) error) {
	unsaved := c.Fill().Unsaved
	if unsaved > 0 {
		unsaved = math.MaxInt64 // the deadline may come before the first sign of progress
	}
	closing := lifecycle.Spawn(ctx, func(ctx context.Context) {
		if !c.needsClose {
			if c.Fill().Events == 0 {
				c.closeErr = nil // no events can be lost, so the old error must not fail a reload
			}
			return
		}
		c.needsClose = false
		c.closeErr = c.CallClose(ctx, deadline, c.store.Close)
	}, c.last)
	c.open, c.last = false, closing
	return func(deadline time.Time) error {
		for !closing.Wait(ctx, deadline) {
			left := c.Fill().Unsaved
			if left >= unsaved || ctx.Err() != nil {
				return fmt.Errorf("%s did not close in time, and may lose events", c)
			}
			c.Log.Warn("the stop timeout has passed; waiting for the channel to finish saving", "events", left)
			unsaved, deadline = left, time.Now().Add(saveStallTimeout)
		}
		if c.closeErr != nil {
			return fmt.Errorf("%s did not close cleanly, and may lose events: %w", c, c.closeErr)
		}
		return nil
	}
}

// ReopenLater sets the time for the next attempt to open a channel that failed.
func (c *Channel) ReopenLater(err error) {
	wasBroken := c.broken.Swap(false)
	if wasBroken && time.Since(c.openedAt) > lifecycle.MaxBackoff {
		c.backoff.Reset()
	}
	c.MarkFailing(err)
	c.reopenAt = time.Now().Add(c.backoff.NextBackOff())
}

// ReopenAt returns the time that ReopenLater set.
func (c *Channel) ReopenAt() time.Time { return c.reopenAt }

// use runs the code of an open channel. After a panic, the supervisor restarts the
// channel.
func (c *Channel) use(code func() error) error {
	err := lifecycle.Guard(code)
	if err == nil || !lifecycle.IsPanic(err) {
		return err
	}
	c.panicked(err)
	// The error is not wrapped, or the caller would treat the panic as its own.
	return errors.New(err.Error())
}

// do is like use, for code that returns no error.
func (c *Channel) do(code func()) {
	_ = c.use(func() error { code(); return nil }) // use has reported any panic
}

func (c *Channel) panicked(err error) {
	c.broken.Store(true)
	c.MarkFailing(err)
	c.ReportPanic(err)
}

// Flush is [component.Channel.Flush].
func (c *Channel) Flush() { c.do(c.store.Flush) }

// Fill is [component.Channel.Fill].
func (c *Channel) Fill() (fill component.Fill) {
	c.do(func() { fill = c.store.Fill() })
	return fill
}

// Taken counts the events that the channel's consumers have committed.
func (c *Channel) Taken() int64 { return c.takes.Load() }

// IsHalfFilledBy reports whether open transactions of that size hold half of the channel.
func (c *Channel) IsHalfFilledBy(open component.Size) bool {
	fill := c.Fill()
	half := func(used int, limit int64) bool { return limit > 0 && 2*int64(used) >= limit }
	return half(open.Events, fill.Capacity) || half(open.Bytes, fill.ByteCapacity)
}

// IsStalled reports whether no more events will come until some are committed.
func (c *Channel) IsStalled() bool { return c.waitingPuts.Load() > 0 || c.refusing.Load() }

// CannotSave reports whether closing the channel now is likely to lose events.
func (c *Channel) CannotSave() bool { return c.Fill().Unsaved > 0 && len(c.Health.Conditions()) > 0 }

// Status returns a snapshot.
func (c *Channel) Status() component.Status {
	status := c.Unit.Status()
	fill := c.Fill()
	reached := func(used, limit int64) bool { return limit > 0 && used >= limit }
	status.Fill = fill
	status.Full = reached(fill.Events, fill.Capacity) || reached(fill.Bytes, fill.ByteCapacity) ||
		errors.Is(status.Err, component.ErrFull) || (fill.Events > 0 && c.refusing.Load())
	// A failing channel's own condition has the better cause.
	if condition, ok := c.refusingCondition(); ok && status.State == component.StateStart {
		status.Conditions = append(status.Conditions, condition)
	}
	return status
}
