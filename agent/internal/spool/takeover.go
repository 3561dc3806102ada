package spool

import (
	"errors"
	"io/fs"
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
	if err != nil || len(found.positions)+len(found.watched) == 0 {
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

	for name, at := range found.positions {
		s.progress.restore(name, at)
	}
	for _, w := range found.watched {
		s.watched.add(w)
	}
	s.cfg.Log.Info("resuming from the tracker of a source that is not running", "path", other.stem+".json")
	// Save first, so that a crash loses no position. One that stayed in the other
	// tracker could later be applied to a new file with the same name and content.
	if err := s.save(); err != nil {
		return err
	}
	rest := &watchList{path: other.watchListPath(), files: found.otherWatched}
	if len(found.watched) > 0 {
		rest.rewrite()
	}
	return errors.Join(other.save(found.otherPositions), rest.sync(), rest.close())
}

// A takeover is the content of another reader's tracker, divided into what this reader
// can use and the rest.
type takeover struct {
	positions, otherPositions map[string]checkpoint
	watched, otherWatched     map[string]*watchedFile
}

func (s *Spool) readTakeover(other *tracker) (t takeover, err error) {
	positions, theirs, err := other.load(s.cfg.Log)
	if err != nil || theirs != s.tracker.scope {
		return t, err
	}
	content, err := os.ReadFile(other.watchListPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return t, err
	}
	t.watched, t.otherWatched = partition(parseWatchList(content), func(_ string, w *watchedFile) bool { return s.includes(w.origin) })
	t.positions, t.otherPositions = partition(positions, func(name string, _ checkpoint) bool {
		return t.watched[name] != nil || t.otherWatched[name] == nil && s.includes(name)
	})
	return t, nil
}

// partition moves the entries that match out of all.
func partition[V any](all map[string]V, matches func(string, V) bool) (matching, rest map[string]V) {
	matching = map[string]V{}
	for key, value := range all {
		if matches(key, value) {
			matching[key] = value
			delete(all, key)
		}
	}
	return matching, all
}
