package spool

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A marker is the content of the file that marks a spooled file as finished. Flume's
// markers are empty, and Flume never reads their content.
type marker struct {
	Version int `json:"version"`
	stamp
	Checkpoint checkpoint `json:"place"`
}

func (s *Spool) markerPath(name string) string {
	return filepath.Join(s.cfg.TrackerDir, name+s.cfg.Suffix)
}

func (s *Spool) writeMarker(e *entry, at checkpoint) error {
	content, err := json.Marshal(marker{trackerVersion, e.stamp, at})
	if err != nil {
		return err
	}
	path := s.markerPath(e.name)
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return err
	}
	// No sync is needed. After a crash, a damaged marker still marks the file as finished,
	// and a missing one only causes duplicates.
	if err := os.WriteFile(path, content, fileMode); err != nil {
		return err
	}
	e.marked = &at
	return nil
}

// readMarker finds out whether e is finished. If it has changed since it was,
// the marker's checkpoint is restored, so that only what was added is read.
func (s *Spool) readMarker(e *entry) error {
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
	if json.Unmarshal(content, &m) != nil || m.Version != trackerVersion || !m.Checkpoint.isValid() {
		// Only the marker's age can tell whether it refers to this file.
		info, err := os.Stat(path)
		if err == nil && e.stamp.Modified <= stampOf(info).Modified {
			e.state, e.marked = finished, &checkpoint{}
		}
		return err
	}
	if m.stamp == e.stamp {
		e.state, e.marked = finished, &m.Checkpoint
	} else {
		s.progress.restore(e.name, m.Checkpoint)
	}
	return nil
}

// restoreMarkers writes the markers again after the tracker directory was deleted.
func (s *Spool) restoreMarkers() {
	for _, e := range s.known {
		if e.state != finished || e.marked == nil {
			continue
		}
		if err := s.writeMarker(e, *e.marked); err != nil {
			s.progress.restore(e.name, *e.marked)
			e.marked = nil
			s.retryLater(e, err)
		}
	}
}
