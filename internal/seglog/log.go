// Package seglog is a durable queue of events: a directory of checksummed segment
// files, and a checkpoint that says which events are committed.
//
// Events are numbered as they are appended. [Log.Read] returns each once, and
// [Log.Commit] removes them, in any order. Whatever has not been committed is
// returned again after the next [Open]. The caller must make sure that only one Log
// uses the directory. docs/agent/file-formats.md describes the files.
package seglog

import (
	"cmp"
	"errors"
	"log/slog"
	"path/filepath"
	"sort"
	"sync"
	"time"
)

// DefaultSegmentSize is small so that space is freed in small steps, and so
// that Open, which reads the last segment, is quick.
const DefaultSegmentSize = 8 << 20

// LockName is the file that a Log's owner locks, in the log's directory.
const LockName = "lock"

var (
	// ErrClosed means that the log has been closed. One that had drained still reads as empty.
	ErrClosed = errors.New("the log is closed")
	// ErrNoSpace means that the disk is full, or has less than [Options.MinFree].
	ErrNoSpace = errors.New("too little disk space")
	// ErrTooLarge means that a batch does not fit in a record.
	ErrTooLarge = errors.New("the batch is larger than the limit of 1 GiB")
)

// Options adjust a Log. The zero value is usable.
type Options struct {
	// FS is [OS] if nil.
	FS FS
	// SegmentSize is the most that a segment holds, unless its first write is larger.
	SegmentSize int64
	// MinFree is the free space on the disk below which appends are refused.
	MinFree int64
	// AdvisoryMinFree leaves that refusal to the caller, who finds it in [Status].
	AdvisoryMinFree bool
	// SyncInterval, if positive, lets Append return before its sync. That follows
	// within this time, rounded up to a second, or at Close.
	SyncInterval time.Duration
	// ReadExisting limits Read to the events that the log had when it was opened,
	// for an owner that keeps the later ones in memory too.
	ReadExisting bool
	// Go starts the log's goroutine, and is [sync.WaitGroup.Go] if nil.
	Go func(*sync.WaitGroup, func())
	// Logger gets repairs, and failures in the background.
	Logger *slog.Logger
	// OnDamage is called by Read when it skips events that are lost. It
	// must not call Read or Close.
	OnDamage func(Damage)
	// OnMissing, if set, is called by Open in place of a log line when segments with
	// uncommitted events are missing.
	OnMissing func(events int64)
	// OnCheckpointError is called after each failure to save the checkpoint. It
	// must not call Close.
	OnCheckpointError func()
	// OnWritable is called with the reason why appends fail or are refused, or with nil,
	// whenever that may have changed. It must not call the log.
	OnWritable func(error)
	// OnFreed is called after drained segments have been removed. It must not call
	// Close.
	OnFreed func()
}

// A Log is an open queue. It is safe for concurrent use.
type Log struct {
	dir  string
	opts Options
	key  uint64 // random, and the same in all of the log's files

	torn Damage // what load found after the last intact record, if anything

	// Each of these has a lock of its own, taken before mu.
	groups   groupBuilder
	writer   writer
	reader   reader
	rereader reader
	peeker   reader

	maintenance maintenance

	mu        sync.Mutex // guards what follows, and is never held during I/O
	segments  []*segment // oldest first
	end       uint64     // the number of the next event to be appended
	committed spanSet
	arrivals  timeline
	status    Status
	closed    bool
}

// Status is the state of a Log.
type Status struct {
	// Events counts those not yet committed.
	Events int64
	// Bytes is the size of the segments.
	Bytes int64
	// NoSpace wraps [ErrNoSpace] while appends are refused without being tried.
	NoSpace error
	// Failure is the error of the last write, until space is freed or a write succeeds.
	Failure error
}

// Status returns the log's state, without touching the disk.
func (l *Log) Status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

// reportWritable must be called after each change to status.NoSpace or status.Failure. The caller
// holds mu.
func (l *Log) reportWritable() {
	if l.opts.OnWritable != nil {
		l.opts.OnWritable(cmp.Or(l.status.NoSpace, l.status.Failure))
	}
}

// End returns the number that the next event to be appended will have.
func (l *Log) End() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end
}

// UncommittedBelow counts the uncommitted events whose numbers are below end.
func (l *Log) UncommittedBelow(end uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int64(l.committed.missing(span{0, end}))
}

// Commit removes the count events from number first on, which Read has
// returned. It does no I/O. The commit survives the process within milliseconds,
// and a power cut within about a second, or after Close. A crash before then
// brings the events back.
func (l *Log) Commit(first uint64, count int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	l.remove(span{first, first + uint64(count)})
	return nil
}

// remove marks s as committed. The caller holds mu.
func (l *Log) remove(s span) {
	l.status.Events -= int64(l.committed.add(s))
	l.maintenance.committed.Send()
	if l.drainedSegments() > 0 {
		l.maintenance.drained.Send()
	}
}

// drainedSegments counts the oldest segments whose events are all committed. The
// caller holds mu.
func (l *Log) drainedSegments() int {
	floor := l.committed.floor()
	for i, seg := range l.segments {
		if seg.active || seg.end > floor {
			return i
		}
	}
	return len(l.segments)
}

// segmentOf returns the first segment that ends after an event's number, or nil.
// The caller holds mu.
func (l *Log) segmentOf(number uint64) *segment {
	if i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].end > number }); i < len(l.segments) {
		return l.segments[i]
	}
	return nil
}

// Close saves every commit. A log with no events left removes its files.
func (l *Log) Close() error {
	l.mu.Lock()
	wasClosed := l.closed
	l.closed = true
	l.mu.Unlock()
	if wasClosed {
		return ErrClosed
	}
	close(l.maintenance.stop)
	l.maintenance.running.Wait()

	l.writer.mu.Lock()
	// Open measures the files, and truncating would change the time from which it
	// estimates the events' age.
	l.writer.reused = false
	l.seal()
	l.dropSpare()
	syncErr := l.writer.syncErr
	l.writer.mu.Unlock()

	for _, r := range []*reader{&l.reader, &l.rereader, &l.peeker} {
		r.mu.Lock()
		r.closeSegment()
		r.mu.Unlock()
	}

	l.reportDeleted()
	l.restoreCheckpoint()
	err := errors.Join(syncErr, l.removeDrained(), l.opts.FS.SyncDir(l.dir))
	if err == nil && len(l.segments) == 0 {
		err = l.removeFile(checkpointName)
	}
	return err
}

func (l *Log) path(name string) string { return filepath.Join(l.dir, name) }
