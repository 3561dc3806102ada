package spool

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The pause before a failed file or folder is tried again doubles between these.
const (
	firstPause   = time.Second
	longestPause = time.Minute
)

type state int

const (
	unsettled state = iota // to be read once due
	failing                // to be tried again once due
	malformed
	finished
)

// An entry is what is known of a file, for as long as it does not change.
type entry struct {
	name  string // from the top of the spool
	stamp stamp
	state state
	since time.Time // when it last changed
	due   time.Time
	pause time.Duration

	awaited bool // whether its writer has been logged
}

func (e *entry) postpone() {
	e.pause = min(max(2*e.pause, firstPause), longestPause)
	e.state, e.due = failing, time.Now().Add(e.pause)
}

// A listing is one walk over the spool.
type listing struct {
	Backlog
	now   time.Time
	ready []*entry
	known map[string]*entry
	blind bool // whether some of the spool could not be seen
}

func (l *listing) count(e *entry) {
	switch e.state {
	case unsettled:
		l.Unsettled++
	case failing, malformed:
		l.SetAside++
	case finished:
	}
}

// list finds the files that are ready, in the order in which to read them.
func (s *Spool) list(ctx context.Context) (*listing, error) {
	l := &listing{now: time.Now(), known: make(map[string]*entry, len(s.known))}
	if err := s.walk(ctx, l, ""); err != nil {
		return nil, err
	}
	s.known = l.known
	for name := range s.tracker.places {
		if l.known[name] == nil && !l.blind {
			s.tracker.forget(name)
		}
	}
	s.sort(l.ready)
	return l, nil
}

func (s *Spool) walk(ctx context.Context, l *listing, dir string) error {
	items, err := os.ReadDir(s.path(dir))
	if err != nil {
		return err
	}
	for _, item := range items {
		if ctx.Err() != nil {
			break
		}
		base := item.Name()
		if item.IsDir() && !s.enters(dir, base) || !item.IsDir() && !s.wants(base) {
			continue
		}
		name := filepath.Join(dir, base)
		if item.IsDir() {
			err = s.walk(ctx, l, name)
		} else {
			err = s.visit(l, name)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) {
			s.overlook(l, name, err)
		}
	}
	return context.Cause(ctx)
}

func (s *Spool) skips(base string) bool {
	return strings.HasPrefix(base, ".") || s.cfg.Ignore != nil && s.cfg.Ignore(base)
}

func (s *Spool) enters(dir, base string) bool {
	return s.cfg.Recursive && !s.skips(base) && s.path(filepath.Join(dir, base)) != s.cfg.TrackerDir
}

func (s *Spool) wants(base string) bool {
	return !strings.HasSuffix(base, s.cfg.Suffix) && !s.skips(base) && (s.cfg.Include == nil || s.cfg.Include(base))
}

func (s *Spool) visit(l *listing, name string) error {
	info, err := os.Stat(s.path(name))
	if err != nil || !info.Mode().IsRegular() { // to open a named pipe could wait for ever
		return err
	}
	e := s.known[name]
	if e == nil || e.stamp != stampOf(info) {
		// A time in the future, from another machine's clock, counts as now.
		age := max(l.now.Sub(info.ModTime()), 0)
		awaited := e != nil && e.awaited
		e = &entry{name: name, stamp: stampOf(info), since: l.now.Add(-age), due: l.now.Add(s.cfg.SettleTime - age), awaited: awaited}
		if err := s.consultMarker(e); err != nil {
			return err
		}
	}
	l.known[name] = e
	if (e.state == unsettled || e.state == failing) && !e.due.After(l.now) {
		l.ready = append(l.ready, e)
	} else {
		l.count(e)
	}
	return nil
}

// overlook notes a name that cannot be examined, and reports it now and then.
func (s *Spool) overlook(l *listing, name string, err error) {
	e := s.known[name]
	if e == nil || e.stamp != (stamp{}) {
		e = &entry{name: name}
	}
	if !e.due.After(l.now) {
		e.postpone()
		s.report("cannot examine a file or folder", name, err)
	}
	l.known[name], l.blind = e, true
	l.count(e)
}

// sort puts files that were begun first, so that a restart goes on where it stopped.
func (s *Spool) sort(ready []*entry) {
	if s.cfg.Order == Random {
		rand.Shuffle(len(ready), func(i, j int) { ready[i], ready[j] = ready[j], ready[i] })
	} else {
		slices.SortStableFunc(ready, func(a, b *entry) int {
			byAge := cmp.Compare(a.stamp.Modified, b.stamp.Modified)
			if s.cfg.Order == Youngest {
				byAge = -byAge
			}
			if byAge != 0 {
				return byAge
			}
			return strings.Compare(filepath.Base(a.name), filepath.Base(b.name))
		})
	}
	rank := func(e *entry) int {
		if _, begun := s.tracker.places[e.name]; begun {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(ready, func(a, b *entry) int { return rank(a) - rank(b) })
}
