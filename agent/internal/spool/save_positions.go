package spool

import (
	"context"
	"errors"
	"time"

	"example.com/millrace/agent/internal/background"
	"example.com/millrace/internal/pace"
)

// saveDelay lets one save cover many acknowledgements, since a sync for each would be
// far slower. It still gets a position to disk within 100 ms.
const saveDelay = 50 * time.Millisecond

// saveLoop saves the safe positions as they change. A failure does not stop
// reading, since it only causes duplicates after a crash.
func (s *Spool) saveLoop(ctx context.Context) {
	for background.Wait(ctx, s.progress.changed) && pace.Sleep(ctx, saveDelay) {
		s.cfg.Health.Update(positionsNotSaved, s.save())
	}
}

func (s *Spool) save() (err error) {
	if unsaved := s.progress.unsaved.Swap(false); unsaved {
		err = s.tracker.save(s.progress.safePositions())
	}
	err = errors.Join(err, s.watched.sync())
	if err != nil {
		s.progress.markUnsaved()
	}
	return err
}

// attachTracker locks the tracker and reads it, unless it is locked already. So a
// tracker directory that was deleted is recreated, with its positions and markers.
func (s *Spool) attachTracker() error {
	if s.tracker.held.IsIntact() {
		return nil
	}
	// Creating the tracker directory must not also recreate a missing spool directory.
	if err := checkDir(s.cfg.Dir); err != nil {
		return err
	}
	if err := s.tracker.lock(); err != nil {
		return err
	}
	checkpoints, _, err := s.tracker.load(s.cfg.Log)
	err = errors.Join(err, s.watched.load())
	if err != nil {
		return errors.Join(err, s.tracker.unlock())
	}
	for name, at := range checkpoints {
		s.progress.restore(name, at)
	}
	s.progress.markUnsaved()
	s.adoptHiddenFiles()
	s.restoreMarkers()
	return nil
}
