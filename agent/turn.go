package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/event"
)

// A transaction ends when it reaches either of these.
const (
	transactionBytes = 8 << 20
	transactionTime  = 50 * time.Millisecond
)

// turn runs one transaction, or as many as it takes to find the event behind a
// panic. It returns nil, component.ErrIdle or the sink's failure.
func (s *sink) turn(ctx context.Context) error {
	err := s.transact(ctx)
	for s.suspects > 0 && s.openErr == nil && ctx.Err() == nil && (err == nil || isPanic(err)) {
		err = s.transact(ctx)
	}
	switch {
	case err == nil:
		s.markWorking()
	case !errors.Is(err, component.ErrIdle):
		s.fail(ctx, err)
	}
	return err
}

func (s *sink) transact(ctx context.Context) error {
	if len(s.aside) > 0 {
		return s.commit(false)
	}
	if err := s.ensureOpen(ctx); err != nil {
		return err
	}
	var last []event.Event
	err := guard(func() error { return s.writeWaiting(ctx, &last) })
	if last != nil {
		s.markTried()
	}
	switch {
	case err == nil:
		s.suspects, s.convicted = max(0, s.suspects-s.tx.taken), false
		return s.commit(false)
	case errors.Is(err, errNothingTaken):
		s.suspects = 0
		return component.ErrIdle
	case isPanic(err):
		return s.afterPanic(err, last)
	}
	s.rollback()
	return err
}

// writeWaiting writes one batch or, for a Syncer, all that are waiting, and syncs.
// It leaves the latest batch in *last.
func (s *sink) writeWaiting(ctx context.Context, last *[]event.Event) error {
	var began time.Time
	s.batches = nil
	if s.syncer != nil {
		began = time.Now()
	}
	for batches, room := 1, transactionBytes; room > 0; batches++ {
		events, err := s.take(room)
		if err != nil && s.tx.taken == 0 {
			return err
		}
		// After a failed take, what is written is still synced: the sink cannot
		// know to take it back.
		if len(events) == 0 {
			break
		}
		*last = events
		s.markTrying()
		if err := s.write(ctx, events); err != nil {
			return s.writeFailed(err)
		}
		if s.syncer == nil || s.suspects > 0 || ctx.Err() != nil || time.Since(began) >= transactionTime {
			break
		}
		if batches == s.stride {
			s.stride *= 2
			break
		}
		room -= component.SizeOf(events).Bytes
	}
	if s.tx.taken == 0 {
		s.empty.Add(1)
		return errNothingTaken
	}
	if s.syncer != nil {
		if err := s.syncer.Sync(ctx); err != nil {
			return s.writeFailed(err)
		}
	}
	for _, batch := range s.batches {
		for _, r := range batch.Outcome().Refusals {
			s.aside = append(s.aside, deadletter.Letter{Event: r.Event, Reason: fmt.Sprint(r.Err)})
		}
	}
	return nil
}

func (s *sink) writeFailed(err error) error {
	s.stride = 1
	s.writeFailures.Add(1)
	if errors.Is(err, component.ErrIdle) {
		// Taken at its word, it would leave the group asleep over waiting events.
		return errors.New("the sink failed with: " + err.Error())
	}
	return err
}

func (s *sink) take(maxBytes int) ([]event.Event, error) {
	want := max(1, s.writer.BatchSize())
	if s.suspects > 0 {
		want = min(want, (s.suspects+1)/2)
	}
	events, err := s.tx.take(want, maxBytes)
	switch {
	case err != nil:
		s.readFailures.Add(1)
	case len(events) == want:
		s.complete.Add(1)
	case len(events) > 0:
		s.underflow.Add(1)
	}
	s.attempts.Add(int64(len(events)))
	return events, err
}

func (s *sink) write(ctx context.Context, events []event.Event) error {
	s.batches = append(s.batches, component.NewBatch(events, nil))
	return s.writer.Write(ctx, s.batches[len(s.batches)-1])
}

// afterPanic closes the sink and narrows the search. Only an event that has met
// two panics, the second when alone, is set aside.
func (s *sink) afterPanic(err error, last []event.Event) error {
	if s.suspects == 0 {
		s.reportPanic(err)
	}
	s.writeFailures.Add(1)
	s.close()
	if s.suspects == 0 || s.tx.taken != 1 {
		s.suspects = s.tx.taken
		s.rollback()
		return err
	}
	s.aside, s.suspects = []deadletter.Letter{{Event: last[0], Reason: err.Error()}}, 0
	if err := s.commit(false); err != nil {
		return err
	}
	// A sink that panics on one event after another is itself at fault. Failing
	// keeps it from emptying its channel into the dead-letter file.
	if s.convicted {
		return err
	}
	s.convicted = true
	return nil
}

// commit ends the transaction. With overfill, a full dead-letter file is no hindrance.
func (s *sink) commit(overfill bool) error {
	if s.tx.replay != nil {
		s.tx.replay.refused = s.aside
	} else if err := s.setAside(s.aside, overfill); err != nil {
		s.asideAt = time.Now().Add(roomCheckInterval)
		return err
	}
	written := s.tx.taken - len(s.aside)
	s.aside = nil
	if err := s.tx.commit(); err != nil {
		s.readFailures.Add(1)
		s.rollback()
		return err
	}
	if written > 0 {
		s.drained.Add(int64(written))
		s.markDelivered()
	}
	return nil
}

func (s *sink) rollback() {
	s.tx.rollback()
	s.aside = nil
}
