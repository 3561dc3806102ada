package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A marker is the content of the file that says another is finished. Flume
// leaves its own empty, and reads none.
type marker struct {
	Version int `json:"version"`
	stamp
	Place place `json:"place"`
}

// finish deletes, marks or renames a file whose events are all stored. If that
// fails, its place is kept, so the next try repeats none of them.
func (s *Spool) finish(e *entry, f *file) error {
	path := s.path(e.name)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case !os.SameFile(info, f.info) || stampOf(info) != e.stamp:
		err = errChanged
	case s.cfg.Delete:
		err = os.Remove(path)
	case s.cfg.Markers:
		err = s.writeMarker(e)
	default:
		err = s.rename(path)
	}
	if err == nil {
		s.tracker.forget(e.name)
	}
	return err
}

// rename never replaces an earlier file of the same name.
func (s *Spool) rename(path string) error {
	to := path + s.cfg.Suffix
	for {
		if _, err := os.Lstat(to); errors.Is(err, fs.ErrNotExist) {
			return os.Rename(path, to)
		} else if err != nil {
			return err
		}
		to = fmt.Sprintf("%s.%d%s", path, time.Now().UnixMicro(), s.cfg.Suffix)
	}
}

func (s *Spool) markerPath(name string) string {
	return filepath.Join(s.cfg.TrackerDir, name+s.cfg.Suffix)
}

func (s *Spool) writeMarker(e *entry) error {
	content, err := json.Marshal(marker{trackerVersion, e.stamp, s.tracker.places[e.name]})
	if err != nil {
		return err
	}
	path := s.markerPath(e.name)
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return err
	}
	// It needs no sync: whatever a crash leaves of it says that the file is
	// finished, which is true, or else causes a repeat.
	return os.WriteFile(path, content, fileMode)
}

// consultMarker finds out whether e is finished. If it has changed since it was,
// the marker's place is restored, so that only what was added is read.
func (s *Spool) consultMarker(e *entry) error {
	if !s.cfg.Markers {
		return nil
	}
	path := s.markerPath(e.name)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var m marker
	if json.Unmarshal(content, &m) != nil || m.Version != trackerVersion {
		// Only the marker's age can tell whether it means this file.
		info, err := os.Stat(path)
		if err == nil && e.stamp.Modified <= stampOf(info).Modified {
			e.state = finished
		}
		return err
	}
	if _, begun := s.tracker.places[e.name]; m.stamp == e.stamp {
		e.state = finished
	} else if !begun {
		s.tracker.set(e.name, m.Place)
	}
	return nil
}
