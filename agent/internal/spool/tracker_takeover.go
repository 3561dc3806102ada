package spool

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"example.com/millrace/internal/filesys"
)

// A scope has the settings that decide what a reader's positions refer to. Readers with
// the same scope finish each file once between them, so either may use the other's position.
// The zero value is that of the default settings.
type scope struct {
	// Dir is the escaped spool directory, unless that is the tracker directory's parent.
	Dir string `json:"spoolDir,omitzero"`
	// MarkerSuffix is set if files are left in place, where other readers may read them too.
	MarkerSuffix string `json:"markerSuffix,omitzero"`
}

func scopeOf(cfg *Config) (s scope) {
	if filepath.Dir(cfg.TrackerDir) != cfg.Dir {
		s.Dir = escapeName(cfg.Dir)
	}
	if cfg.leavesFilesInPlace() {
		s.MarkerSuffix = escapeName(cfg.Suffix)
	}
	return s
}

// takeOverFromStoppedReaders lets a reader that was renamed resume. It takes only the positions
// and watches of files that it selects, since the others' reader may be about to start.
func (s *Spool) takeOverFromStoppedReaders() error {
	if !s.tracker.held.IsIntact() {
		return nil // the disk is full
	}
	items, err := os.ReadDir(s.cfg.TrackerDir)
	for _, item := range items {
		stem, isLock := strings.CutSuffix(filepath.Join(s.cfg.TrackerDir, item.Name()), ".lock")
		if isLock && strings.HasPrefix(item.Name(), trackerPrefix) && stem != s.tracker.stem {
			err = errors.Join(err, s.takeOverFrom(&tracker{stem: stem, scope: s.tracker.scope}))
		}
	}
	return err
}

func (s *Spool) takeOverFrom(other *tracker) (err error) {
	// Look before locking, so that a reader of other files never finds its tracker locked.
	found, err := s.readTakeover(other)
	if err != nil || len(found.usable) == 0 {
		return err
	}
	defer func() { err = errors.Join(err, other.unlock()) }()
	if err := other.lock(); errors.Is(err, filesys.ErrLocked) {
		return nil // its reader is running
	} else if err != nil {
		return err
	}
	if found, err = s.readTakeover(other); err != nil {
		return err
	}

	for _, name := range found.usable {
		if at, ok := found.positions[name]; ok {
			s.progress.restore(name, at)
		}
		if w := found.watched.files[name]; w != nil {
			s.watched.add(w)
		}
	}
	s.cfg.Log.Info("resuming from the tracker of a source that is not running", "path", other.stem+".json")
	// Save first, so that a crash loses no position. One that stayed in the other
	// tracker could later be applied to a new file with the same name and content.
	if err := s.save(); err != nil {
		return err
	}
	for _, name := range found.usable {
		delete(found.positions, name)
		found.watched.remove(name)
	}
	return errors.Join(other.save(found.positions), found.watched.sync(), found.watched.close())
}

// A takeover is the content of another reader's tracker.
type takeover struct {
	positions map[string]checkpoint
	watched   *watchList
	usable    []string // the names in either that this reader selects
}

func (s *Spool) readTakeover(other *tracker) (t takeover, err error) {
	positions, theirs, err := other.load(s.cfg.Log)
	if err != nil || theirs != s.tracker.scope {
		return t, err
	}
	t = takeover{positions: positions, watched: newWatchList(other.watchListPath())}
	t.watched.files, err = readWatchList(t.watched.path)
	for name, w := range t.watched.files {
		if s.includes(w.origin) {
			t.usable = append(t.usable, name)
		}
	}
	for name := range positions {
		if t.watched.files[name] == nil && s.includes(name) {
			t.usable = append(t.usable, name)
		}
	}
	return t, err
}
