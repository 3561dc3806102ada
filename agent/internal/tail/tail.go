// Package tail follows growing files through rotation, and remembers how far
// each has been delivered.
//
// It keeps two things apart. A [file] is a place: an inode, found under some name.
// A [stream] is content: one generation of a log, known by a fingerprint of its
// bytes. Positions belong to streams. When a file is truncated, deleted or out of
// reach, its stream is absent, and keeps its positions. Whenever a file has content
// but no stream, [Follower.identify] decides whether that content is an absent
// stream, a copy of a present one, or new. Copy-and-truncate, compression, a mount
// that returns and a restart are all that one step.
//
// Each of five goroutines has one job, so that none waits for a full channel but
// the first:
//
//   - the reader gives each stream with unread lines a turn (turn.go);
//   - the scanner lists directories, and opens and identifies files (watch.go);
//   - the inspector decompresses archives to fingerprint them (archive.go);
//   - the saver appends the positions that are safe to the state (save.go);
//   - the exporter writes Flume's position file (save.go).
package tail

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/fdbudget"
)

const (
	// tickInterval is how often to check what no notification will announce.
	tickInterval = 100 * time.Millisecond
	// settleTime is how long a rotation is given to finish.
	settleTime = 5 * time.Second
	// finalScans is how many it takes to be sure that a file has no name, as each can
	// overlook one that is being renamed.
	finalScans = 4
)

// Options say what to follow and how. Durations and limits must be positive.
type Options struct {
	Groups       []Group
	PositionFile string
	SkipToEnd    bool // for files that are there at the start and have no position
	Multiline    Multiline

	BatchSize      int
	BatchesPerTurn int // 0 for no limit of its own
	MaxRecord      int // bytes

	ExportInterval time.Duration // between writes of Flume's position file
	PollInterval   time.Duration // between scans that no notification asked for
	IdleTimeout    time.Duration // before an unchanged file is closed

	Descriptors *fdbudget.Budget
	Goroutines  *component.Goroutines
	Health      *component.Health
	Log         *slog.Logger
	Failures    *atomic.Int64 // counts failures to read
}

// A Batch is consecutive records of one log. Its receiver may keep the bodies,
// but not the slice of records.
type Batch struct {
	Group string
	// Path is the last name that the group matched: a link's, not its target's.
	Path    string
	Records []Record
	// Done is as in [component.Ack].
	Done func(error)
}

// Deliver passes a batch on. Unless it fails, which ends the run, it sees to it
// that the batch's Done is called.
type Deliver func(Batch) error

// A Follower follows files. Its methods must be called in the order Open, Run, Close.
type Follower struct {
	opts        Options
	now         func() time.Time
	store       *store
	descriptors *fdbudget.Share

	readable, identifiable, inspectable, unsaved signal

	stopSaving context.CancelFunc
	saving     sync.WaitGroup

	watcher watcher // the scanner's own
	reader  reader  // the reader's own

	mu sync.Mutex // guards the rest, and every file and stream

	files        map[fileID]*file
	byPath       map[string]*file // the files that have a name
	layout       layout           // as of the last scan
	changed      set[*file]       // to be examined
	unidentified set[*file]       // to be identified
	uninspected  set[*file]       // archives for the inspector
	unopened     map[string]bool  // whether each new file that was gone at once had been written to
	open         set[*file]       // files that hold a descriptor
	closable     []*file          // open files that had nothing unsafe, the oldest first
	stale        bool             // a directory has changed since the last scan
	searches     int              // how many more scans must look for files under any name
	swept        time.Time
	round        int // counts the calls of identify

	streams    set[*stream]
	index      index
	lastSerial uint64
	queue      queue
	waiting    set[*stream] // due a turn at each tick
	unsafe     set[*stream] // with batches that are not yet safe
	incomplete set[*stream] // absent, or in a copy that lacks their end

	// A rotated file that its group does not match, and that was last written no later
	// than that group's horizon, is from before the group was followed.
	horizons map[string]time.Time

	dirty     set[*stream] // changed since the last save
	forgotten []uint64     // serial numbers, since the last save
	exportDue bool
}

type set[T comparable] map[T]struct{}

func (s set[T]) add(v T) { s[v] = struct{}{} }

func (s set[T]) has(v T) bool {
	_, found := s[v]
	return found
}

// A signal wakes one goroutine, and never blocks the sender.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait reports whether a signal came before ctx ended.
func (s signal) wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// Open finds the files and their positions. If previous, which may be nil, is a closed
// follower of the same position file, reading goes on from where that one stopped.
// Otherwise it goes on from the positions that were saved.
func Open(opts Options, previous *Follower) (*Follower, error) {
	t := newFollower(opts, newWatcher())
	if err := t.restore(previous); err != nil {
		return nil, errors.Join(err, t.release())
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.stopSaving = cancel
	opts.Goroutines.Go(&t.saving, func() { t.saveLoop(ctx) })
	opts.Goroutines.Go(&t.saving, func() { t.exportLoop(ctx) })
	return t, nil
}

func newFollower(opts Options, w watcher) *Follower {
	return &Follower{
		opts:         opts,
		now:          time.Now,
		store:        &store{path: opts.PositionFile, log: opts.Log, replace: replaceFile},
		descriptors:  opts.Descriptors.Join(),
		readable:     make(signal, 1),
		identifiable: make(signal, 1),
		inspectable:  make(signal, 1),
		unsaved:      make(signal, 1),
		stopSaving:   func() {},
		watcher:      w,
		reader:       newReader(opts),

		files:        map[fileID]*file{},
		byPath:       map[string]*file{},
		changed:      set[*file]{},
		unidentified: set[*file]{},
		uninspected:  set[*file]{},
		unopened:     map[string]bool{},
		open:         set[*file]{},
		searches:     1,
		streams:      set[*stream]{},
		waiting:      set[*stream]{},
		unsafe:       set[*stream]{},
		incomplete:   set[*stream]{},
		horizons:     map[string]time.Time{},
		dirty:        set[*stream]{},
	}
}

// Run delivers records until ctx ends or deliver fails. After ctx ends it still
// delivers what is left of deleted files, which no later process could open, so
// deliver must fail when time is up.
func (t *Follower) Run(ctx context.Context, deliver Deliver) error {
	if err := t.follow(ctx, deliver); err != nil && ctx.Err() == nil {
		return err
	}
	t.drainUnnamed(context.WithoutCancel(ctx), deliver)
	return nil
}

func (t *Follower) follow(ctx context.Context, deliver Deliver) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t.opts.Goroutines.Go(&helpers, func() { t.scanLoop(ctx) })
	t.opts.Goroutines.Go(&helpers, func() { t.inspectLoop(ctx) })

	for ctx.Err() == nil {
		s := t.nextInQueue()
		if s == nil {
			t.readable.wait(ctx)
			continue
		}
		if _, err := t.turn(ctx, s, deliver, false); err != nil {
			return err
		}
	}
	return nil
}

// drainUnnamed delivers the rest of each stream that only a descriptor leads to.
func (t *Follower) drainUnnamed(ctx context.Context, deliver Deliver) {
	var left []*stream
	for range finalScans {
		t.scan()
		left = t.unnamedUnread()
		if len(left) == 0 {
			return
		}
	}
	for i, s := range left {
		for more := true; more; {
			var err error
			more, err = t.turn(ctx, s, deliver, true)
			if err != nil {
				// A restart of the source keeps the descriptors. A new process counts the loss.
				t.opts.Log.Warn("stopped before the end of deleted files; their last lines are lost if the process exits",
					"files", len(left)-i, "first", s.path, "error", err)
				return
			}
		}
	}
}

func (t *Follower) unnamedUnread() (found []*stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := range t.open {
		if f.unnamed && !f.unmounted && f.stream != nil && f.stream.unread() {
			found = append(found, f.stream)
		}
	}
	return found
}

// Close saves the safe positions for the last time, and releases the files. Only
// deleted files with unsafe lines stay open, for a follower that resumes from this
// one; if none does, the garbage collector closes them.
func (t *Follower) Close() error {
	t.stopSaving()
	t.saving.Wait()
	err := t.save()
	if err == nil {
		err = t.export()
	}
	return errors.Join(err, t.release())
}

func (t *Follower) release() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := range t.open {
		if !f.unnamed || f.stream == nil || f.finished() {
			t.closeFile(f)
		}
	}
	t.reader.closeArchive()
	t.descriptors.Close()
	return errors.Join(t.watcher.close(), t.store.close())
}
