package sloghandler

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/producer"
)

// FatalTimeout is the longest that a fatal line delays the end of the program.
const FatalTimeout = time.Second

const (
	// spoolDeliveryTimeout is how long a flush waits for an agent once the lines are
	// in a spool. They are safe by then, but the next run may be far off.
	spoolDeliveryTimeout = 100 * time.Millisecond
	// noWaitPeriod is how long no flush waits after a fatal one has timed out. zap and
	// zerolog flush again at once, and a server may recover from many a log.Panic.
	noWaitPeriod = 5 * time.Second
)

// A sender is what a [Handler] and a [Writer] share: it gives events to the
// producer, and sees that a flush or its Close leaves none of them only in memory.
type sender struct {
	producer    *producer.Producer
	tracker     *producer.Tracker
	fallback    func(event.Event) error
	counts      counts
	noWaitUntil atomic.Pointer[time.Time]
	// rescuing is held while a flush takes the unsaved events and writes them. Otherwise a
	// second flush would find none, and its caller could exit before they are written.
	rescuing sync.Mutex
}

func newSender(p *producer.Producer, fallback func(event.Event) error) *sender {
	s := &sender{producer: p, tracker: p.NewTracker(), fallback: fallback}
	s.tracker.OnUnsent = func(unsent []event.Event) { _ = s.rescue(unsent) } // Stats counts a failure
	return s
}

// rescue gives the fallback events that were only in the producer's memory.
func (s *sender) rescue(events []event.Event) (err error) {
	s.counts.unflushed.Add(uint64(len(events)))
	for _, e := range events {
		err = cmp.Or(err, s.counts.fallbackResult(s.fallback(e)))
	}
	return err
}

// send reports whether the producer accepted e. copied is whether the fallback gets
// e in any case, so that a flush need not repeat it.
func (s *sender) send(e event.Event, copied bool) bool {
	var err error
	if copied {
		err = s.producer.TrySend(e)
	} else {
		err = s.tracker.TrySend(e)
	}
	if err != nil {
		s.counts.refused(err)
	}
	return err == nil
}

// flush waits until the lines so far are stored or in a spool. If that fails, it
// gives the rest to the fallback.
func (s *sender) flush(timeout time.Duration) error {
	if s.skipsWait() {
		timeout = 0
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := s.producer.Sync(ctx); err != nil {
		s.rescuing.Lock()
		defer s.rescuing.Unlock()
		return errors.Join(err, s.rescue(s.tracker.TakeUnsaved()))
	}
	ctx, cancel = context.WithTimeout(ctx, spoolDeliveryTimeout)
	defer cancel()
	_ = s.producer.Flush(ctx) // the lines are safe either way
	return nil
}

// flushFatal is flush for a program that is about to end. It returns no error, since
// the lines are in the fallback and nothing could act on one.
func (s *sender) flushFatal(timeout time.Duration) {
	waits := !s.skipsWait()
	err := s.flush(min(timeout, FatalTimeout))
	if waits && errors.Is(err, context.DeadlineExceeded) {
		until := time.Now().Add(noWaitPeriod)
		s.noWaitUntil.Store(&until)
	}
}

// writeBody writes e as a line, in one write so that others do not mix with it.
func writeBody(w io.Writer, e event.Event) error {
	_, err := w.Write(append(e.Body, '\n'))
	return err
}

func (s *sender) skipsWait() bool {
	until := s.noWaitUntil.Load()
	return until != nil && time.Now().Before(*until)
}
