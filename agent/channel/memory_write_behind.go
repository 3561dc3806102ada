package channel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/seglog"
)

const (
	// An event is saved once it has waited saveDelay, which is checked every saveInterval.
	saveDelay    = time.Second
	saveInterval = 200 * time.Millisecond
	// savedChunkBytes is how much one write and sync covers.
	savedChunkBytes = 3 << 20
	// savedRecordBytes bounds a record, and so the memory to read it.
	savedRecordBytes = 128 << 10
	// savedEventOverhead makes empty events count towards both limits.
	savedEventOverhead = 16

	saveFailing = "save_failed" // a kind of condition
)

// A saver copies a memory channel's events to its save log: each event once it has
// waited saveDelay, and all the rest when the channel closes. The log is open only while
// it has events.
type saver struct {
	channel *memory
	queue   *queue // of backlog and store
	store   *memoryStore
	log     *logStore   // nil while closed
	backlog *savedStore // nil unless the log had events when the channel opened

	added, flush pace.Signal
	stop         func()
}

// openSaver also opens the log, if an earlier run has saved events in it.
func openSaver(channel *memory) (*saver, error) {
	store := &memoryStore{limiter: &channel.limiter}
	s := &saver{channel: channel, store: store, queue: &queue{}, added: pace.NewSignal(), flush: pace.NewSignal()}
	log, err := channel.openSaved(channel.stateDir, s.logOptions())
	if err != nil {
		return nil, err
	}
	if log != nil {
		s.log, s.backlog = log, newSavedStore(log)
		s.queue.stores = append(s.queue.stores, s.backlog)
	}
	s.queue.stores = append(s.queue.stores, store)
	return s, nil
}

func (s *saver) logOptions() seglog.Options {
	return seglog.Options{FS: s.channel.disk, ReadExisting: true}
}

// openLog opens the log if it is closed.
func (s *saver) openLog() (err error) {
	m := s.channel
	if m.stateDir == "" {
		return errors.New("the channel has no state directory")
	}
	if s.log == nil {
		s.log, err = m.openLog(m.stateDir, s.logOptions())
	}
	return err
}

func (s *saver) start() {
	s.stop = s.channel.goroutines.Start(context.Background(), func(ctx context.Context) {
		s.runWhileBusy(ctx)
		for background.Wait(ctx, s.added) {
			s.runWhileBusy(ctx)
		}
	})
}

// runWhileBusy returns once there is nothing to save and no log to close.
func (s *saver) runWhileBusy(ctx context.Context) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	// ends has the store's end at each of the last ticks, the oldest first.
	var ends [saveDelay / saveInterval]uint64
	var flushTo uint64
	checkedAt := time.Now()
	// It always waits for one tick, or a flow that keeps up would wake it at every put.
	for busy := true; busy; busy = s.store.unsaved().len() > 0 || s.log != nil {
		copy(ends[:], ends[1:])
		ends[len(ends)-1] = s.store.unsaved().end
		select {
		case <-ctx.Done():
			return
		case <-s.flush:
			flushTo = s.store.unsaved().end
		case <-ticker.C:
		}
		if time.Since(checkedAt) >= saveDelay {
			checkedAt = time.Now()
			s.checkLog()
			if s.log != nil { // in case of a crash
				recordOldest(s.channel.stateDir, s.queue.oldest())
			}
		}
		due := flushTo
		if s.channel.writeBehind {
			due = max(due, ends[0])
		}
		switch unsaved := s.store.unsaved(); {
		case unsaved.first < due || unsaved.len() == 0:
			s.report(s.saveUpTo(ctx, due))
		case !s.channel.writeBehind:
			s.report(s.checkSpace())
		}
		// While writes fail, the log would only be opened again at the next tick.
		if s.log != nil && s.store.unsaved().first >= due {
			if closed := s.log.closeIfDrained(); closed {
				s.log = nil
			}
		}
	}
	s.report(nil)
}

func (s *saver) report(err error) {
	s.channel.health.Update(component.Condition{
		Kind: saveFailing, Summary: "events cannot be saved, and a stop could lose them",
		NextStep: "Free space on the disk of the state directory, or let the agent's user write to it. Do not stop the agent until then.",
	}, err)
}

// checkSpace fails if what is in memory would not fit on the disk.
func (s *saver) checkSpace() error {
	m := s.channel
	need, dir := m.limiter.fill().Bytes, storage.NearestExisting(m.stateDir)
	if free, err := m.disk.Free(dir); err == nil && free < need {
		return fmt.Errorf("%w: %s has %d bytes free, and the channel holds %d", seglog.ErrNoSpace, dir, free, need)
	}
	return nil
}

// saveUpTo saves the events before the number end, unless ctx ends first.
func (s *saver) saveUpTo(ctx context.Context, end uint64) error {
	for ctx.Err() == nil && s.store.unsaved().first < end {
		c := s.store.nextChunk(end, savedChunkBytes, (*component.Receipt).SkipDisk)
		var logFirst uint64
		if len(c.events) > 0 {
			if err := s.openLog(); err != nil {
				return err
			}
			logFirst = s.log.End()
			if err := s.log.Append(records(c.events)...); err != nil {
				return err
			}
		}
		s.store.markSaved(c, s.log, logFirst)
	}
	return nil
}

// checkLog makes the saver write everything again if part of the log has been deleted.
func (s *saver) checkLog() {
	if s.log != nil && s.log.FindDeleted() {
		s.channel.log.Warn("files of saved events were deleted; rewriting them from the events still in memory", "directory", s.channel.stateDir)
		s.store.forgetCopies()
	}
}

// records cuts events into batches of about savedRecordBytes.
func records(events []event.Event) (batches [][]event.Event) {
	for len(events) > 0 {
		count := 0
		for bytes := 0; count < len(events) && bytes < savedRecordBytes; count++ {
			bytes += events[count].Size() + savedEventOverhead
		}
		batches, events = append(batches, events[:count]), events[count:]
	}
	return batches
}

// finish saves all remaining events, however long that takes, and closes the log. After
// a failure it retries until the deadline of ctx. It returns the unsaved events that no
// source can read again.
func (s *saver) finish(ctx context.Context) (unsaved []event.Event, err error) {
	s.stop()
	oldest := s.queue.oldest()
	defer s.store.discardReceipts()
	s.checkLog()
	_, hasDeadline := ctx.Deadline()
	for {
		err = s.saveUpTo(context.WithoutCancel(ctx), s.store.unsaved().end)
		s.report(err)
		unsaved = s.store.atRisk()
		if len(unsaved) == 0 || !hasDeadline || !pace.Sleep(ctx, saveInterval) {
			break
		}
	}
	if len(unsaved) == 0 {
		err = nil
	} else {
		err = fmt.Errorf("cannot save %d events, which are lost if the agent exits: %w", len(unsaved), err)
	}
	var saved int64
	var closeErr error
	if s.log != nil {
		closeErr = s.log.Close()
		saved = s.log.Status().Events
	}
	if saved > 0 { // an empty log that cannot be closed, as on a full disk, loses nothing
		err = errors.Join(err, closeErr)
		recordOldest(s.channel.stateDir, oldest)
		s.channel.log.Info("saved the channel's events for the next start", "events", saved, "directory", s.channel.stateDir)
	}
	s.channel.limiter.setHeld(saved + int64(len(unsaved)))
	return unsaved, err
}
