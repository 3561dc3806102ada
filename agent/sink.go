package agent

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/loader"
)

// A sink owns the transactions of a component.Sink. Apart from its unit, only one
// task uses it at a time. It stays open when a reload replaces only its group.
type sink struct {
	*unit
	last *task // the supervisor's: the latest to use the sink

	writer  component.Sink
	batches []*component.Batch
	syncer  component.Syncer // nil for a plain sink
	tx      transaction
	// aside has the transaction's bad events. If they cannot be set aside, the
	// transaction stays open, so that the others are not written again.
	aside   []deadletter.Letter
	asideAt time.Time // when to try that again

	open     bool
	everOpen bool
	openErr  error // why it is closed, until reopenAt
	closeErr error // of the latest Close
	reopenAt time.Time
	pauses   *backoff.ExponentialBackOff

	// stride is the most batches in a transaction. It is 1 after a failure and then
	// doubles, since a transaction that is too much for a destination would fail for ever.
	stride int

	// suspects is how many events, at the head of the channel, include one on
	// which the sink panicked.
	suspects int
	// convicted is whether such an event was set aside, and none written since.
	convicted bool

	attempts, drained, complete, underflow, empty, writeFailures, readFailures *atomic.Int64
}

func newSink(p *loader.Sink, from *channel, shared *services) *sink {
	syncer, _ := p.Component.(component.Syncer)
	return &sink{
		unit:   newUnit(sinkRole, &p.Node, shared, "ConnectionCreatedCount", "ConnectionClosedCount", "ConnectionFailedCount", deadLetterCount),
		writer: p.Component, syncer: syncer,
		tx:            transaction{channel: from},
		pauses:        newPauses(),
		stride:        math.MaxInt,
		attempts:      p.Counters.Counter("EventDrainAttemptCount"),
		drained:       p.Counters.Counter("EventDrainSuccessCount"),
		complete:      p.Counters.Counter("BatchCompleteCount"),
		underflow:     p.Counters.Counter("BatchUnderflowCount"),
		empty:         p.Counters.Counter("BatchEmptyCount"),
		writeFailures: p.Counters.Counter("EventWriteFail"),
		readFailures:  p.Counters.Counter("ChannelReadFail"),
	}
}

func (s *sink) sameAs(other *sink) bool {
	return s.sameKeys(other.unit) && s.tx.channel == other.tx.channel
}

// ensureOpen opens a closed sink, unless the last try was too recent.
func (s *sink) ensureOpen(ctx context.Context) error {
	if s.open {
		return nil
	}
	if s.openErr != nil && time.Now().Before(s.reopenAt) {
		return s.openErr
	}
	if s.everOpen || s.openErr != nil {
		s.restarts.Add(1)
	}
	s.markTrying()
	defer s.markTried()
	if err := s.call(func() error { return s.writer.Open(ctx) }); err != nil {
		s.openErr, s.reopenAt = fmt.Errorf("cannot open: %w", err), time.Now().Add(s.pauses.NextBackOff())
		s.fail(ctx, s.openErr)
		return s.openErr
	}
	// Reopening after a panic proves nothing about writing.
	if !s.everOpen || s.openErr != nil {
		s.markWorking()
	}
	s.open, s.everOpen, s.openErr = true, true, nil
	s.pauses.Reset()
	return nil
}

func (s *sink) close() {
	if !s.open {
		return
	}
	s.open, s.closeErr = false, nil
	if err := s.call(func() error { return s.writer.Close(context.Background()) }); err != nil {
		s.closeErr = fmt.Errorf("%s did not close cleanly: %w", s, err)
		s.log.Warn("sink did not close cleanly", "error", err)
	}
}

// leaveGroup gives back to the channel whatever the sink has in hand. A batch that
// waits only for the dead-letter file passes its limit, so as not to be written twice.
func (s *sink) leaveGroup() {
	if len(s.aside) > 0 {
		if err := s.commit(true); err != nil {
			s.log.Error("a batch stays in the channel, and will be written again", "error", err)
		}
	}
	s.tx.close()
	s.aside, s.suspects = nil, 0
}

// beginStop closes the sink once its group has let go of it. It may be started again.
func (s *sink) beginStop(ctx context.Context) {
	s.last = spawn(ctx, []*task{s.last}, func(context.Context) {
		s.close()
		s.everOpen, s.openErr = false, nil
		s.markStopped()
	})
}

func (s *sink) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		s.markCutShort()
		return
	}
	s.markTrying() // in case it failed before it came to write
	s.markFailing(err)
}

// errNothingTaken is apart from component.ErrIdle, which a sink could return too.
var errNothingTaken = errors.New("nothing taken")
