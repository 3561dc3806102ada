package tail

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/fdbudget"
	"example.com/millrace/internal/pace"
)

const (
	// tickInterval is how often to check timeouts, and to poll if there are no notifications.
	tickInterval = 100 * time.Millisecond
	// rotationTimeout is how long a rotation is given to finish.
	rotationTimeout = 5 * time.Second
	// finalScans is how many scans it takes to be sure that a file has no name, since
	// one scan can miss a file that is being renamed.
	finalScans = 4
)

// Options say what to follow and how. Durations and limits must be positive.
type Options struct {
	Groups       []Group
	PositionFile string
	SkipToEnd    bool // for files that are there at the start and have no position
	Multiline    Multiline
	// ContainerLogs means that the files are in a container runtime's format (container.go).
	// The start of a line then waits for its rest for PartialTimeout.
	ContainerLogs  bool
	PartialTimeout time.Duration

	BatchSize      int
	BatchesPerTurn int // most batches from one file in a row, or 0 for no limit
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

// Deliver passes a batch on. If it returns nil, the batch's Done must be called once,
// now or later. An error ends [Follower.Run].
type Deliver func(Batch) error

// A Follower follows files. Its methods must be called in the order Open, Run, Close.
type Follower struct {
	opts        Options
	now         func() time.Time
	store       *store
	descriptors *fdbudget.Share

	readable, identifiable, inspectable, unsaved pace.Signal

	exportDue atomic.Bool // the position file is out of date

	stopSaving func()
	savedText  int // bytes of unfinished text in the last save; used only by the saver

	watcher watcher // used only by the scanner
	reader  *reader // used only by the reader

	mu sync.Mutex // guards the rest, and every file and stream

	closed bool // Close has begun, so a position that moved now would not be saved

	files         map[fileID]*file
	byPath        map[string]*file   // the files that have a name
	layout        layout             // as of the last scan
	missedTargets map[string]logInfo // as of the last scan, by path (symlinks.go)
	changed       set[*file]         // to be examined
	unidentified  set[*file]         // to be identified
	uninspected   set[*file]         // archives for the inspector
	unopened      map[string]bool    // new files that vanished before they were opened; true if written to
	open          set[*file]         // files that hold a descriptor
	closable      []*file            // open files that were finished when added, the oldest first
	stale         bool               // a directory has changed since the last scan
	searches      int                // how many more scans must look for files under any name
	swept         time.Time          // when sweep last ran
	round         int                // counts the calls of identify

	unmatchedSince map[string]time.Time // by the name of each group that has no file
	bytesRead      int64                // from all streams

	streams    set[*stream]
	index      index
	lastSerial uint64
	queue      queue
	waiting    set[*stream] // to be queued at the next tick
	unsafe     set[*stream] // with batches that are not yet safe
	ungrouped  set[*stream] // not in streams, since no group matches them; they are only saved

	// firstStarts has the time of each group's first start, by its name. A rotated file that
	// the group does not match is read only if it was written after that time.
	firstStarts map[string]time.Time

	dirty     set[*stream] // changed since the last save
	forgotten []uint64     // serial numbers, since the last save
}

type set[T comparable] map[T]struct{}

func (s set[T]) add(v T) { s[v] = struct{}{} }

func (s set[T]) has(v T) bool {
	_, found := s[v]
	return found
}

// Open finds the files and their positions. If previous, which may be nil, is a closed
// follower of the same position file, reading goes on from where that one stopped.
// Otherwise it goes on from the positions that were saved.
func Open(opts Options, previous *Follower) (*Follower, error) {
	t := newFollower(opts, newWatcher())
	if err := t.restore(previous); err != nil {
		return nil, errors.Join(err, t.release())
	}
	t.stopSaving = opts.Goroutines.Start(context.Background(), t.saveLoop, t.exportLoop)
	return t, nil
}

func newFollower(opts Options, w watcher) *Follower {
	return &Follower{
		opts:         opts,
		now:          time.Now,
		store:        &store{path: opts.PositionFile, log: opts.Log, replace: replaceFile},
		descriptors:  opts.Descriptors.Join(),
		readable:     pace.NewSignal(),
		identifiable: pace.NewSignal(),
		inspectable:  pace.NewSignal(),
		unsaved:      pace.NewSignal(),
		stopSaving:   func() {},
		watcher:      w,
		reader:       newReader(&opts),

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
		ungrouped:    set[*stream]{},
		firstStarts:  map[string]time.Time{},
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
	watchLag := func(ctx context.Context) { t.opts.Health.WatchLag(ctx, t.lag) }
	defer t.opts.Goroutines.Start(ctx, t.scanLoop, t.inspectLoop, watchLag)()

	for ctx.Err() == nil {
		s := t.nextInQueue()
		if s == nil {
			background.Wait(ctx, t.readable)
			continue
		}
		if _, err := t.turn(ctx, s, deliver, false); err != nil {
			return err
		}
	}
	return nil
}

// drainUnnamed delivers the rest of each file that is open but has no name any more.
func (t *Follower) drainUnnamed(ctx context.Context, deliver Deliver) {
	var left []*stream
	for range finalScans {
		// A container's file that was only compressed must wait for the generations before it.
		for more := t.opts.ContainerLogs; more; {
			more = t.inspectNext(ctx)
		}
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
				t.opts.Log.Warn("the source stopped before it finished reading deleted files; their unread lines are lost if the process exits",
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
	slices.SortFunc(found, compareGenerations)
	return found
}

// Close saves the safe positions for the last time, and releases the files. Only
// deleted files with unsafe lines stay open, for a follower that resumes from this
// one; if none does, the garbage collector closes them.
func (t *Follower) Close() error {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.stopSaving()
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
