package spool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// maintenanceInterval is how often the limits of the watched files are checked.
const maintenanceInterval = time.Second

// finishLoop finishes the files that become safe while Drain is blocked or idle.
func (s *Spool) finishLoop(ctx context.Context) {
	tick := time.NewTicker(maintenanceInterval)
	defer tick.Stop()
	for {
		select {
		case <-s.progress.finishable:
			s.lockAndFinish(ctx)
		case <-tick.C:
			s.maintain(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Spool) lockAndFinish(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finishSafeFiles(ctx)
}

func (s *Spool) maintain(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finishSafeFiles(ctx)
	s.expireWatched(ctx)
	s.watched.repair()
}

// finishSafeFiles finishes each file whose events are all safe. If that fails, the
// file's position is kept, so the next try repeats none of them.
func (s *Spool) finishSafeFiles(ctx context.Context) {
	for ctx.Err() == nil {
		e, at := s.progress.nextSafeFile()
		if e == nil {
			return
		}
		if s.known[e.name] != e {
			continue // it has changed, and will be read again
		}
		if err := s.finish(e, at); err != nil {
			s.handleFileError(e, err)
			continue
		}
		s.progress.forget(e.name)
		e.state, e.info = finished, nil
		if e.marked == nil {
			delete(s.known, e.name) // a later file of this name is new, even with the same stamp
		}
	}
}

// finish deletes, marks or renames a file that has been read up to at.
func (s *Spool) finish(e *entry, at checkpoint) error {
	info, err := os.Stat(s.path(e.name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !os.SameFile(info, e.info) || stampOf(info) != e.stamp:
		return errChanged
	}
	if w := s.watched.files[e.name]; w != nil {
		w.stamp, w.checkpoint, w.since, w.due = e.stamp, at, e.since, time.Time{}
		s.watched.add(w)
		return nil
	}
	if s.cfg.leavesFilesInPlace() {
		return s.writeMarker(e, at)
	}

	// A writer may have opened the file while its events were in flight.
	writers, err := s.writersAt(e.name)
	switch {
	case err != nil:
		return err
	case writers == someWriter:
		return errOpenForWriting
	case s.cfg.Delete && writers == unknownWriters && time.Since(e.since) < s.cfg.DeleteDelay:
		return s.deleteLater(e, at)
	case s.cfg.Delete:
		return os.Remove(s.path(e.name))
	}
	to, err := s.unusedName(e.name, s.cfg.Suffix)
	if err != nil {
		return err
	}
	if writers == unknownWriters {
		return s.moveAndWatch(e, at, to)
	}
	s.watched.remove(to) // an earlier file of that name
	return os.Rename(s.path(e.name), s.path(to))
}

// unusedName returns stem+suffix, with a number between them if that is taken.
func (s *Spool) unusedName(stem, suffix string) (string, error) {
	name := stem + suffix
	for number := time.Now().UnixMicro(); ; number++ {
		if _, err := os.Lstat(s.path(name)); errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", err
		}
		name = fmt.Sprintf("%s.%d%s", stem, number, suffix)
	}
}
