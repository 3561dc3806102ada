// Package tail follows growing files through rotation, and remembers how far
// each has been delivered.
//
// A file is known by its device and inode, and by checksums of the bytes that
// were read from it, never by its name. One goroutine does all the work: it
// lists the folders, gives each changed file a turn, and saves the positions.
package tail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/internal/filesys"
)

const (
	// glance is how often to look at what no notification will announce.
	glance = 100 * time.Millisecond
	// absence is a gap between glances that shows a wait for a full channel.
	absence = time.Second
	// settle is how long a rotation is given to finish.
	settle = 5 * time.Second
	// scanRest times the length of a scan passes before the next, so that a
	// restless folder leaves time for reading.
	scanRest = 4
	// listings is how many it takes to be sure that a file is absent, as each can
	// overlook one that is being renamed.
	listings = 4
)

// A Group is the files in one folder whose names match a pattern.
type Group struct {
	Name    string
	Dir     string // absolute
	Pattern *javaregex.Regexp
}

// Options say what to follow and how. Durations and limits must be positive.
type Options struct {
	Groups       []Group
	PositionFile string
	SkipToEnd    bool // for files that are there at the start and have no position
	Multiline    Multiline

	BatchSize      int
	BatchesPerTurn int // 0 for no limit but the size of one read
	MaxRecord      int // bytes

	SaveInterval time.Duration
	PollInterval time.Duration // between scans that no notification asked for
	IdleTimeout  time.Duration

	Log      *slog.Logger
	Failures *atomic.Int64 // counts failures to read
}

// A Batch is consecutive records of one file. Its receiver may keep the bodies,
// but not the slice of records.
type Batch struct {
	Group, Path string
	Records     []Record
}

// Deliver returns nil once a batch is safely held. An error ends the following.
type Deliver func(Batch) error

// A Follower follows files. It is not safe for concurrent use.
type Follower struct {
	opts    Options
	lock    io.Closer
	store   store
	watcher watcher

	files   map[fileID]*file
	byPath  map[string]*file   // as of the last scan
	byHead  map[uint32][]*file // with leftovers from since the last scan
	handles map[*file]struct{}
	queue   []*file            // files that are due a turn
	waiting map[*file]struct{} // files that are due one at each glance

	// A file outside the groups that is no newer than horizon was there before the
	// first start, or has been read and forgotten.
	horizon time.Time

	stale    bool // the folders have changed since the last scan
	moved    bool // a position has changed since the last save
	reshaped bool // so has the set of files

	folder folder // the last that was searched for a copy
	buf    []byte
	cutter cutter
}

// Open finds the files and their saved positions.
func Open(opts Options) (*Follower, error) {
	if err := filesys.CheckOwnerIfRoot(opts.PositionFile); err != nil {
		return nil, err
	}
	if err := filesys.MakeDir(filepath.Dir(opts.PositionFile)); err != nil {
		return nil, err
	}
	lock, err := filesys.Lock(opts.PositionFile + lockSuffix)
	if err != nil {
		return nil, fmt.Errorf("position file %s, which no two sources may share: %w", opts.PositionFile, err)
	}
	t := &Follower{
		opts:    opts,
		lock:    lock,
		store:   store{path: opts.PositionFile, log: opts.Log},
		watcher: newWatcher(opts.Log),
		files:   map[fileID]*file{},
		handles: map[*file]struct{}{},
		waiting: map[*file]struct{}{},
		buf:     make([]byte, readSize),
		cutter:  cutter{Multiline: opts.Multiline, limit: opts.MaxRecord, log: opts.Log},
	}
	if err := t.restore(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Run delivers records until ctx ends or deliver fails, and then saves the
// positions. After ctx ends it still delivers what is left of deleted files,
// which no later run could open, so deliver must fail when time is up.
func (t *Follower) Run(ctx context.Context, deliver Deliver) (err error) {
	defer func() { err = errors.Join(err, t.save()) }()
	if err := t.follow(ctx, deliver); err != nil && ctx.Err() == nil {
		return err
	}
	for f := range t.deleted() {
		for more := true; more; {
			if more, err = t.turn(f, deliver, true); err != nil {
				t.opts.Log.Error("stopped before the end of a deleted file, so its remaining lines are lost", "file", f.path, "offset", f.Pos, "error", err)
			}
		}
	}
	return nil
}

// deleted returns the open files that several scans in a row cannot find.
func (t *Follower) deleted() map[*file]struct{} {
	gone := maps.Clone(t.handles)
	for i := 0; i < listings && len(gone) > 0; i++ {
		t.scan()
		maps.DeleteFunc(gone, func(f *file, _ struct{}) bool { return !f.missing() })
	}
	return gone
}

func (t *Follower) follow(ctx context.Context, deliver Deliver) error {
	ticker := time.NewTicker(glance)
	defer ticker.Stop()
	var scanned, rested, glanced time.Time
	saved := time.Now()
	for ctx.Err() == nil {
		now := time.Now()
		if now.Sub(glanced) >= glance {
			if !glanced.IsZero() && now.Sub(glanced) >= absence {
				t.catchUp()
			}
			glanced = now
			t.stale = t.stale || !t.watcher.complete || now.Sub(scanned) >= t.opts.PollInterval
			t.revisit(now)
		}
		if t.stale && now.After(rested) {
			t.scan()
			// A file that a crash left unrecorded could be rotated out of sight.
			if t.reshaped {
				t.trySave()
			}
			scanned = time.Now()
			rested = scanned.Add(min(scanRest*scanned.Sub(now), t.opts.PollInterval))
		}
		if t.moved && now.Sub(saved) >= t.opts.SaveInterval {
			t.trySave()
			saved = time.Now()
		}

		if len(t.queue) == 0 {
			t.await(ctx, ticker.C)
			continue
		}
		if err := t.serve(deliver); err != nil {
			return err
		}
	}
	return nil
}

// serve gives the first file in the queue its turn.
func (t *Follower) serve(deliver Deliver) error {
	f := t.queue[0]
	t.queue, f.queued = t.queue[1:], false
	more, err := t.turn(f, deliver, false)
	t.collect()
	if more {
		t.enqueue(f)
	}
	return err
}

func (t *Follower) trySave() {
	if err := t.save(); err != nil {
		t.opts.Log.Error("cannot save the positions, so a restart would repeat lines", "error", err)
	}
}

func (t *Follower) enqueue(f *file) {
	if !f.queued {
		f.queued, t.queue = true, append(t.queue, f)
	}
}

// revisit queues the files that wait on the clock, and lets go of idle ones.
func (t *Follower) revisit(now time.Time) {
	for f := range t.waiting {
		t.enqueue(f)
	}
	clear(t.waiting)
	for f := range t.handles {
		if !f.queued && now.Sub(f.active) >= t.opts.IdleTimeout {
			t.release(f)
		}
	}
}

// Close releases the files.
func (t *Follower) Close() error {
	for f := range t.handles {
		t.release(f)
	}
	return errors.Join(t.watcher.close(), t.lock.Close())
}
