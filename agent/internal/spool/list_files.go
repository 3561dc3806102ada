package spool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
)

type state int

const (
	unsettled state = iota // to be read once due
	failing                // to be tried again once due
	malformed              // to be read once it changes
	inFlight               // read to its end, and to be finished once its events are safe
	finished
)

// An entry is what is known of a file, for as long as it does not change.
type entry struct {
	name  string // from the spool directory
	stamp stamp
	state state
	since time.Time // when it last changed
	due   time.Time

	retries backoff.BackOff // nil until it fails
	err     error           // the last failure

	info   fs.FileInfo // the file that was read, while it is in flight
	marked *checkpoint // the content of its marker, if it has one

	// hasUnread is set from when the file is ready until it has been read as far as
	// possible. If the file disappears in that time, events are lost.
	hasUnread bool
	// replaces is the entry from before the file changed, if that had hasUnread set.
	replaces     *entry
	writerLogged bool
}

// A listing is one walk over the spool.
type listing struct {
	now          time.Time
	begun, fresh []*entry // the files that are ready, by whether they are partly read
	known        map[string]*entry
	incomplete   bool // whether a file or a subdirectory could not be examined
}

// list finds the files that are ready, in the order in which to read them.
func (s *Spool) list(ctx context.Context) ([]*entry, error) {
	l := &listing{now: time.Now(), known: make(map[string]*entry, len(s.known))}
	err := s.walk(ctx, "", func(name string, isDir bool, err error) {
		if !isDir {
			err = s.listFile(l, name)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) {
			s.listFailure(l, name, err)
		}
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.cfg.Health.Update(cannotList, err)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCannotList, err)
	}
	s.listWatched(l)
	if !l.incomplete {
		s.forgetMissing(l)
	}
	s.known, s.listedAt = l.known, time.Now()
	s.sort(l.begun)
	s.sort(l.fresh)
	return append(l.begun, l.fresh...), nil // so that a restart resumes where it stopped
}

// forgetMissing drops the positions of files that are gone, and reports any that
// were not read to their ends.
func (s *Spool) forgetMissing(l *listing) {
	missing := map[stamp][]*entry{}
	for name, e := range s.known {
		if e.hasUnread && l.known[name] == nil {
			missing[e.stamp] = append(missing[e.stamp], e)
		}
	}
	for name, e := range l.known {
		if same := missing[e.stamp]; len(same) > 0 && s.known[name] == nil {
			missing[e.stamp] = same[1:] // it was only renamed
		}
	}
	for _, entries := range missing {
		for _, e := range entries {
			s.reportUnread(e, lossDeleted, "a file was removed before it was read to its end")
		}
	}
	for _, name := range s.progress.names() {
		if l.known[name] == nil {
			s.progress.forget(name)
		}
	}
}

// walk calls visit for each file below dir that the settings select, and for each
// subdirectory that it enters, with the error from listing that.
func (s *Spool) walk(ctx context.Context, dir string, visit func(name string, isDir bool, err error)) error {
	items, err := os.ReadDir(s.path(dir))
	if err != nil {
		return err
	}
	for _, item := range items {
		switch base := item.Name(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case item.IsDir() && s.includesDir(dir, base):
			name := filepath.Join(dir, base)
			visit(name, true, s.walk(ctx, name, visit))
		case !item.IsDir() && s.includesFile(base):
			visit(filepath.Join(dir, base), false, nil)
		}
	}
	return nil
}

// Preview visits the files that a spool would consider and the subdirectories that it
// would enter, and returns its tracker's directory. It opens no file, and changes nothing.
func Preview(ctx context.Context, cfg Config, visit func(path string, isDir bool)) (trackerDir string, err error) {
	if err := cfg.resolve(); err != nil {
		return "", err
	}
	s := &Spool{cfg: cfg}
	err = s.walk(ctx, "", func(name string, isDir bool, _ error) {
		if info, err := os.Stat(s.path(name)); isDir || err != nil || info.Mode().IsRegular() {
			visit(s.path(name), isDir)
		}
	})
	return cfg.TrackerDir, cmp.Or(ctx.Err(), err)
}

// Reads reports whether a spool would read a file at that absolute path.
func (cfg *Config) Reads(path string) bool {
	s := &Spool{cfg: *cfg}
	if s.cfg.resolve() != nil {
		return false
	}
	isIncludedIn := func(dir string) bool {
		name, err := filepath.Rel(dir, path)
		return err == nil && s.includes(name)
	}
	target, err := filepath.EvalSymlinks(s.cfg.Dir)
	return isIncludedIn(s.cfg.Dir) || err == nil && isIncludedIn(target)
}

func (s *Spool) isIgnored(base string) bool {
	return strings.HasPrefix(base, ".") || s.cfg.Ignore != nil && s.cfg.Ignore(base)
}

func (s *Spool) includesDir(dir, base string) bool {
	return s.cfg.Recursive && !s.isIgnored(base) && s.path(filepath.Join(dir, base)) != s.cfg.TrackerDir
}

func (s *Spool) includesFile(base string) bool {
	return !strings.HasSuffix(base, s.cfg.Suffix) && !s.isIgnored(base) && (s.cfg.Include == nil || s.cfg.Include(base))
}

// includes reports whether walk would visit a file, given its path from the spool directory.
func (s *Spool) includes(name string) bool {
	if !filepath.IsLocal(name) {
		return false
	}
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if !s.includesDir(filepath.Dir(dir), filepath.Base(dir)) {
			return false
		}
	}
	return s.includesFile(filepath.Base(name))
}

func (s *Spool) listFile(l *listing, name string) error {
	info, err := os.Stat(s.path(name))
	if err != nil || !info.Mode().IsRegular() { // opening a named pipe could block for ever
		return err
	}
	if s.watched.files[name] != nil {
		return nil // it was finished with another suffix
	}
	e, isNew := s.entryOf(l, name, info)
	if isNew {
		if err := s.readMarker(e); err != nil {
			return err
		}
	}
	s.add(l, e)
	return nil
}

// entryOf returns a new entry if the file is new or has changed.
func (s *Spool) entryOf(l *listing, name string, info fs.FileInfo) (e *entry, isNew bool) {
	old := s.known[name]
	if old != nil && old.stamp == stampOf(info) {
		return old, false
	}
	e = &entry{name: name, stamp: stampOf(info), since: stampOf(info).time()}
	e.due = l.now.Add(s.cfg.SettleTime - time.Since(e.since))
	if old != nil {
		e.writerLogged, e.replaces = old.writerLogged, old.replaces
		if old.hasUnread {
			e.replaces, old.replaces = old, nil
		}
	}
	return e, true
}

func (s *Spool) add(l *listing, e *entry) {
	if e.state == inFlight && !s.progress.isPending(e) {
		e.state = unsettled // a channel discarded some of its events
	}
	l.known[e.name] = e
	if e.state != unsettled && e.state != failing || e.due.After(l.now) {
		return
	}
	e.hasUnread = true
	if s.progress.readCheckpoint(e.name).isBegun() {
		l.begun = append(l.begun, e)
	} else {
		l.fresh = append(l.fresh, e)
	}
}

// listFailure records a name that cannot be examined, and logs it with a backoff.
func (s *Spool) listFailure(l *listing, name string, err error) {
	e := s.known[name]
	if e == nil || e.stamp != (stamp{}) {
		e = &entry{name: name}
	}
	if !e.due.After(l.now) {
		s.retryLater(e, err)
	}
	l.known[name], l.incomplete = e, true
}

func (s *Spool) sort(ready []*entry) {
	if s.cfg.Order == Random {
		rand.Shuffle(len(ready), func(i, j int) { ready[i], ready[j] = ready[j], ready[i] })
		return
	}
	slices.SortStableFunc(ready, func(a, b *entry) int {
		byAge := cmp.Compare(a.stamp.Modified, b.stamp.Modified)
		if s.cfg.Order == Youngest {
			byAge = -byAge
		}
		return cmp.Or(byAge, strings.Compare(filepath.Base(a.name), filepath.Base(b.name)))
	})
}
