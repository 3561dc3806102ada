package spool

import (
	"context"
	"errors"
	"syscall"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/pace"
)

// saveDelay gathers acknowledgements, since a sync for each would cost most of the
// speed. It leaves time to be on disk within 100 ms.
const saveDelay = 50 * time.Millisecond

// keepSaving saves the safe positions as they change. A failure does not stop the
// reading: it costs only repeated events after a crash.
func (s *Spool) keepSaving(ctx context.Context) {
	for {
		select {
		case <-s.progress.changed:
		case <-ctx.Done():
			return
		}
		if !pace.Sleep(ctx, saveDelay) {
			return
		}
		if err := s.save(); err != nil {
			s.cfg.Health.Raise(component.Condition{Kind: conditionNotSaved, Err: err})
		} else {
			s.cfg.Health.Clear(conditionNotSaved)
		}
	}
}

func (s *Spool) save() (err error) {
	if places, changed := s.progress.takeUnsaved(); changed {
		err = s.tracker.save(places)
	}
	if err = errors.Join(err, s.watched.sync()); err != nil {
		s.progress.markUnsaved()
	}
	return err
}

// attachTracker locks the tracker and reads it, unless it is locked already. So a
// tracker directory that was deleted is made again, with all that it held.
func (s *Spool) attachTracker() error {
	if s.tracker.isLocked() {
		return nil
	}
	// A missing spool directory is not ours to create as the tracker's parent.
	if err := checkDir(s.cfg.Dir); err != nil {
		return err
	}
	if err := s.tracker.lock(); err != nil {
		return err
	}
	places, err := s.tracker.load(s.cfg.Log)
	if err = errors.Join(err, s.watched.load()); err != nil {
		return errors.Join(err, s.tracker.unlock())
	}
	for name, at := range places {
		s.progress.restore(name, at)
	}
	s.progress.markUnsaved()
	s.adoptHiddenFiles()
	s.restoreMarkers()
	return nil
}

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
