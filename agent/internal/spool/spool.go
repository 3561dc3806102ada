// Package spool makes events of the files that are dropped into a folder, and
// marks each file once its events are stored. Start with [Open].
//
// No file can hold up another: one that is still being written waits, and one
// that cannot be read is set aside. The place reached in each file is kept, so
// that no event is repeated after a clean stop, and none is lost after a crash.
package spool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/event"
)

// Defaults for the fields of a [Config], which callers fill in.
const (
	DefaultSuffix     = ".COMPLETED"
	DefaultTrackerDir = ".flumespool"
	DefaultSettleTime = time.Second
)

// An Order says which file is read next.
type Order string

// The orders. The first two go by modification time, and then by name.
const (
	Oldest   Order = "oldest"
	Youngest Order = "youngest"
	Random   Order = "random"
)

// A Config describes a spool folder.
type Config struct {
	Dir string
	// TrackerDir holds the tracker file. It is relative to Dir, unless absolute.
	TrackerDir string
	// Reader names the tracker file, so that readers can share a TrackerDir.
	Reader string

	// Suffix is added to the name of a finished file.
	Suffix string
	// Markers leaves a finished file as it is, and marks it in TrackerDir.
	Markers bool
	// Delete removes a finished file, in place of either kind of mark.
	Delete bool

	// Include picks files, and Ignore rules out files and folders, by their base
	// names. Either may be nil.
	Include, Ignore func(name string) bool
	Recursive       bool
	Order           Order
	// SettleTime is how long a file must have been unchanged to be read.
	SettleTime time.Duration

	Format    Format
	BatchSize int
	// PathHeader and NameHeader, unless empty, are the keys of headers for the
	// file's absolute path and its base name.
	PathHeader, NameHeader string

	Log *slog.Logger
	// Failed, unless nil, is called for each failure that is logged.
	Failed func()
}

// A PutFunc stores events. It may keep their bodies and headers, but not the slice.
type PutFunc func(events []event.Event) error

// Backlog counts what a call of [Spool.Drain] left.
type Backlog struct {
	Unsettled int // files that may still be being written
	SetAside  int // files and folders that failed
}

// A Spool is an open folder. It is not safe for concurrent use.
type Spool struct {
	cfg     Config
	tracker *tracker
	known   map[string]*entry // by path from cfg.Dir
	batch   batch

	writersOf func(*os.File) writers
	lingering []*lingerer // oldest first
}

// Open locks the folder's tracker file, and reads it.
func Open(cfg Config) (*Spool, error) {
	err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(cfg.Dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory", cfg.Dir)
	}

	s := &Spool{cfg: cfg, writersOf: writersOf}
	if s.tracker, err = openTracker(cfg.TrackerDir, cfg.Reader, cfg.Log); err != nil {
		return nil, err
	}
	if err := s.adoptFlumeTracker(); err != nil {
		s.report("cannot take over Flume's tracker, so its file may be read from the top", "", err)
	}
	return s, nil
}

// resolve makes both folders absolute.
func (cfg *Config) resolve() (err error) {
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return err
	}
	if !filepath.IsAbs(cfg.TrackerDir) {
		cfg.TrackerDir = filepath.Join(cfg.Dir, cfg.TrackerDir)
	}
	cfg.TrackerDir = filepath.Clean(cfg.TrackerDir)
	return nil
}

// Close saves the places reached, and releases the lock.
func (s *Spool) Close() error {
	for len(s.lingering) > 0 {
		s.release(s.lingering[0])
	}
	return s.tracker.close()
}

// Drain passes the events of each file that is ready to put. A batch never spans
// files. It fails only if put does, ctx ends or the folder cannot be listed.
func (s *Spool) Drain(ctx context.Context, put PutFunc) (Backlog, error) {
	defer s.save()
	if err := s.revisit(ctx, put); err != nil {
		return Backlog{}, err
	}
	for {
		backlog, done, err := s.pass(ctx, put)
		if done || err != nil {
			return backlog, err
		}
	}
}

// A listing serves until it is used up. Only with the youngest first can a new
// file overtake, so the folder is then listed again, for a tenth of the time at most.
const (
	minListingLife = 500 * time.Millisecond
	listingShare   = 10
)

// pass works through one listing, and reports whether it got to the end.
func (s *Spool) pass(ctx context.Context, put PutFunc) (backlog Backlog, done bool, err error) {
	began := time.Now()
	l, err := s.list(ctx)
	if err != nil {
		return backlog, false, err
	}
	stale := time.Now().Add(max(minListingLife, listingShare*time.Since(began)))
	for _, e := range l.ready {
		if err := s.attempt(ctx, e, put); err != nil {
			return backlog, false, err
		}
		l.count(e)
		if s.cfg.Order == Youngest && e.state == finished && time.Now().After(stale) {
			return backlog, false, nil
		}
	}
	return l.Backlog, true, nil
}

// A stopError carries an error that is no fault of the file in hand.
type stopError struct{ error }

// attempt consumes a file, and notes the outcome in e.
func (s *Spool) attempt(ctx context.Context, e *entry, put PutFunc) error {
	err := s.consume(ctx, e, put)
	if stop, ok := errors.AsType[stopError](err); ok {
		return stop.error
	}
	_, unreadable := errors.AsType[*fs.PathError](err)
	_, unmovable := errors.AsType[*os.LinkError](err)
	switch {
	case err == nil:
		e.state = finished
		if s.cfg.Delete || !s.cfg.Markers {
			delete(s.known, e.name) // the next file of this name is new, however like this one
		}
	case errors.Is(err, errChanged):
		e.state = unsettled
	case errors.Is(err, errOpenForWriting):
		if !e.awaited {
			s.cfg.Log.Info("a file is not finished until its writer closes it", "path", s.path(e.name))
		}
		e.state, e.awaited = unsettled, true
	case errors.Is(err, errUnfinished):
		e.state, e.due = unsettled, e.since.Add(lastLineWait)
	case unreadable, unmovable:
		e.postpone()
		s.report("a file is set aside, and will be tried again", e.name, err)
	default:
		e.state = malformed
		s.report("a file is set aside until it changes", e.name, err)
	}
	return nil
}

// lastLineWait is how long a file that stays in place must be unchanged before a
// last line with no ending counts as whole.
const lastLineWait = time.Minute

// save does not stop the reading if it fails: the cost is only repeated events
// after a crash, and on a full disk it is reading that frees space.
func (s *Spool) save() {
	if err := s.tracker.save(); err != nil {
		s.report("cannot save the tracker, so events may be repeated after a restart", "", err)
	}
}

func (s *Spool) path(name string) string { return filepath.Join(s.cfg.Dir, name) }

func (s *Spool) report(message, name string, err error) {
	s.cfg.Log.Error(message, "path", s.path(name), "error", err)
	if s.cfg.Failed != nil {
		s.cfg.Failed()
	}
}
