// Package spool makes events of the files that are dropped into a directory, and
// renames, deletes or marks each file once its events are safe. Start with [Open].
//
// No file can block another: one that is still being written waits, and one
// that cannot be read is tried again later. Each file has a read position and a
// safe position. Only the second is saved, so a crash loses no event.
package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

// Defaults for the fields of a [Config], which callers fill in.
const (
	DefaultSuffix      = ".COMPLETED"
	DefaultTrackerDir  = ".flumespool"
	DefaultSettleTime  = time.Second
	DefaultDeleteDelay = 24 * time.Hour
)

// An Order says which file is read next.
type Order string

// The orders. The first two sort by modification time, and then by name.
const (
	Oldest   Order = "oldest"
	Youngest Order = "youngest"
	Random   Order = "random"
)

// A Config describes a spool directory.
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
	// Delete removes a finished file, rather than rename or mark it.
	Delete bool
	// DeleteDelay is how long after its last change such a file is kept in a hidden
	// directory, if the system cannot tell whether it is still open for writing.
	DeleteDelay time.Duration

	// Include picks files, and Ignore rules out files and directories, by their
	// base names. Either may be nil.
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

	Log        *slog.Logger
	Health     *component.Health
	Goroutines *component.Goroutines
	Failures   *atomic.Int64 // counts failures to read or finish a file
}

// resolve makes both directories absolute.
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

func (cfg *Config) leavesFilesInPlace() bool { return cfg.Markers && !cfg.Delete }

// A PutFunc stores events. It may keep their bodies and headers, but not the slice.
// Unless it fails, it arranges one call of done, as for [component.Ack].
type PutFunc func(events []event.Event, done func(error)) error

// A Spool is an open directory. Its methods must not be called concurrently.
type Spool struct {
	cfg      Config
	tracker  *tracker
	progress *progress
	batch    eventbuf.Buffer

	stopFinishing, stopSaving func()

	// mu is held to list, read or finish files, but not during a put, so that files
	// are finished while the channel is full. It guards the rest.
	mu        sync.Mutex
	known     map[string]*entry // by path from cfg.Dir
	listedAt  time.Time         // when known was made, or zero outside Drain
	bytesRead int64             // from all files
	watched   *watchList
	writersOf func(*os.File) writers
	freeSpace func(dir string) (int64, error)
}

// Open locks the directory's tracker file, and reads it. Reading resumes at the
// safe positions there, or at the read positions of previous, a closed spool whose
// batches may still be in flight. previous may be nil. A file that a stopped reader
// of another name left partly read is resumed too.
func Open(cfg Config, previous *Spool) (*Spool, error) {
	if err := cfg.resolve(); err != nil {
		return nil, err
	}
	if err := checkDir(cfg.Dir); err != nil {
		return nil, err
	}
	s := &Spool{
		cfg: cfg, tracker: newTracker(&cfg), progress: newProgress(),
		known: map[string]*entry{}, writersOf: writersOf, freeSpace: freeSpace,
	}
	s.watched = newWatchList(s.tracker.watchListPath())
	if previous != nil && previous.cfg.Dir == cfg.Dir {
		s.inherit(previous)
	}
	// On a full disk, continue without a tracker: reading and deleting files may free space.
	if err := s.attachTracker(); err != nil && !seglog.IsDiskFull(err) {
		return nil, err
	}
	if err := s.takeOverFromStoppedReaders(); err != nil {
		cfg.Log.Warn("cannot import read positions from the tracker of a stopped source; if this source was renamed, it may send events again", "path", cfg.TrackerDir, "error", err)
	}
	if err := s.adoptFlumeTracker(); err != nil {
		cfg.Log.Warn("failed to import Flume's tracker; the file that Flume was reading may be read from the beginning", "path", cfg.TrackerDir, "error", err)
	}
	s.stopFinishing = cfg.Goroutines.Start(context.Background(), s.finishLoop)
	s.stopSaving = cfg.Goroutines.Start(context.Background(), s.saveLoop)
	return s, nil
}

func checkDir(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	return err
}

// inherit takes over the state that is not in the tracker file. Files that failed are left
// out, since they may be readable with the new settings.
func (s *Spool) inherit(previous *Spool) {
	s.progress = previous.progress
	s.watched.files = previous.watched.files
	for name, e := range previous.known {
		if e.state == inFlight {
			s.known[name] = e
		}
	}
}

// Close finishes the files that are safe, for as long as ctx lasts. It then saves
// the safe positions, and releases the lock.
func (s *Spool) Close(ctx context.Context) error {
	s.stopFinishing()
	s.maintain(ctx)
	s.stopSaving()
	return errors.Join(s.save(), s.watched.close(), s.tracker.unlock())
}

func (s *Spool) path(name string) string { return filepath.Join(s.cfg.Dir, name) }
