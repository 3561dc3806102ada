package sinkrunner

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/internal/pace"
)

// A Sink opens and closes a [component.Sink]. Apart from its Unit, only one task uses
// it at a time. It stays open when a reload replaces only its group.
type Sink struct {
	*lifecycle.Unit
	Channel *channelrunner.Channel

	writer         component.Sink
	syncer         component.Syncer // nil for a plain sink
	deadLetterFile *deadletter.Writer
	counts         counts
	newProber      func() (component.Prober, error) // nil if the sink cannot probe
	failure        lastFailure

	last *lifecycle.Task // the latest task to use the sink; only the supervisor uses this

	open     bool
	everOpen bool
	downErr  error // why it is closed, until reopenAt
	reopenAt time.Time
	backoff  *backoff.ExponentialBackOff
	// openFailed is whether downErr is from Open, so that opening is a recovery.
	openFailed bool
	closeErr   error // of the latest Close

	crash   atomic.Pointer[component.PanicError] // on a goroutine of the sink's, since it was opened
	onCrash atomic.Pointer[func()]
	// calls is the context of Write and Sync. It ends with parent, or at a crash.
	calls, parent context.Context
	wake          pace.Signal // its runner's
}

type counts struct {
	attempts, drained, complete, underflow, empty, writeFailures, readFailures *atomic.Int64
}

// NewSink returns a sink that is closed.
func NewSink(node *loader.Sink, channel *channelrunner.Channel, deadLetterFile *deadletter.File, panics lifecycle.Panics) *Sink {
	unit := lifecycle.NewUnit(lifecycle.SinkRole, &node.Node, panics, "ConnectionCreatedCount", "ConnectionClosedCount", "ConnectionFailedCount")
	syncer, _ := node.Component.(component.Syncer)
	s := &Sink{
		Unit: unit, Channel: channel, writer: node.Component, syncer: syncer, newProber: node.NewProber,
		deadLetterFile: deadLetterFile.Writer(unit.String(), unit.Log, unit.Counters),
		backoff:        lifecycle.NewBackoff(),
		counts: counts{
			attempts:      unit.Counters.Counter("EventDrainAttemptCount"),
			drained:       unit.Counters.Counter("EventDrainSuccessCount"),
			complete:      unit.Counters.Counter("BatchCompleteCount"),
			underflow:     unit.Counters.Counter("BatchUnderflowCount"),
			empty:         unit.Counters.Counter("BatchEmptyCount"),
			writeFailures: unit.Counters.Counter("EventWriteFail"),
			readFailures:  unit.Counters.Counter("ChannelReadFail"),
		},
	}
	node.Goroutines.OnPanic(func(err *component.PanicError) {
		s.ReportPanic(err)
		s.crash.Store(err)
		if interrupt := s.onCrash.Load(); interrupt != nil {
			(*interrupt)()
		}
	})
	return s
}

// SameAs reports whether s can keep running in place of other, which a reload has built.
func (s *Sink) SameAs(other *Sink) bool { return s.SameKeys(other.Unit) && s.Channel == other.Channel }

// ensureOpen opens a closed sink, unless it failed too recently.
func (s *Sink) ensureOpen(ctx context.Context) error {
	if s.open {
		return nil
	}
	if s.downErr != nil && time.Now().Before(s.reopenAt) {
		return s.downErr
	}
	if s.everOpen || s.downErr != nil {
		s.Restarts.Add(1)
	}
	s.MarkTrying()
	defer s.MarkTried()
	s.crash.Store(nil)
	s.watchForCrash(ctx)
	if err := s.Call(func() error { return s.writer.Open(ctx) }); err != nil {
		s.stayClosed(fmt.Errorf("cannot open: %w", err))
		s.openFailed = true
		s.fail(ctx, s.downErr)
		return s.downErr
	}
	// Reopening after a failed write proves nothing about writing.
	if !s.everOpen || s.openFailed {
		s.MarkWorking()
		s.backoff.Reset()
	}
	s.open, s.everOpen, s.downErr, s.openFailed = true, true, nil, false
	return nil
}

// watchForCrash makes s.calls a child of ctx that a crash cancels.
func (s *Sink) watchForCrash(ctx context.Context) {
	if s.parent == ctx && s.calls.Err() == nil {
		return
	}
	calls, cancel := context.WithCancel(ctx)
	wake := s.wake
	s.calls, s.parent = calls, ctx
	s.onCrash.Store(new(func() {
		cancel()
		wake.Send()
	}))
}

// stayClosed delays the next Open.
func (s *Sink) stayClosed(cause error) {
	s.downErr, s.reopenAt = cause, time.Now().Add(s.backoff.NextBackOff())
}

// close gives the sink until deadline, or forever if that is zero.
func (s *Sink) close(ctx context.Context, deadline time.Time) {
	if !s.open {
		return
	}
	s.open, s.closeErr = false, nil
	if err := s.CallClose(ctx, deadline, s.writer.Close); err != nil {
		s.closeErr = fmt.Errorf("%s did not close cleanly: %w", s, err)
		s.Log.Warn("sink did not close cleanly", "error", err)
	}
}

// BeginClose closes the sink once its runner has stopped, and gives it until deadline,
// or forever if that is zero. It may be started again.
func (s *Sink) BeginClose(ctx context.Context, deadline time.Time) {
	s.last = lifecycle.Spawn(ctx, func(ctx context.Context) {
		s.close(ctx, deadline)
		if s.everOpen || s.downErr != nil {
			s.MarkStopped()
		}
		s.everOpen, s.downErr, s.openFailed = false, nil, false
	}, s.last)
}

// WaitClosed reports whether the sink has closed, by deadline and before ctx ends,
// and if so with what error.
func (s *Sink) WaitClosed(ctx context.Context, deadline time.Time) (bool, error) {
	if !s.last.Wait(ctx, deadline) {
		return false, nil
	}
	return true, s.closeErr
}

// fail marks the sink as failing, unless the end of ctx has caused err.
func (s *Sink) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		s.MarkCancelled()
		return
	}
	s.MarkTrying() // in case it failed before it came to write
	f := &s.failure
	f.mu.Lock()
	defer f.mu.Unlock()
	s.MarkFailing(err)
	f.err, f.at, f.taken = err, time.Now(), s.Channel.Taken()
}

func (s *Sink) delivered(events int) {
	if events > 0 {
		s.counts.drained.Add(int64(events))
		s.MarkDelivered()
		s.backoff.Reset()
	}
	s.MarkWorking()
}
