package producer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"path/filepath"
	"sync"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/rpcclient"
)

const (
	// spoolSegments is how many segments make up a small spool, which gets its
	// space back a segment at a time.
	spoolSegments = 16
	// reservedSegments covers the disk space that the log uses beyond its events: a
	// spare file, and the old contents of the file that it is overwriting.
	reservedSegments = 2
	// maxSpooledEvent is well within what one record of the log holds.
	maxSpooledEvent = 512 << 20
)

// A spoolQueue keeps events in a log on disk, and uses the log's numbers. One
// goroutine writes the senders' events to the log. Another reads them back into a
// memoryQueue, from which the workers take their batches.
type spoolQueue struct {
	log         *slog.Logger
	dir         string
	dirLock     io.Closer
	disk        *seglog.Log
	oversized   oversizedLog
	segmentSize int
	loaded      *memoryQueue // its lock may be taken while mu is held

	mu sync.Mutex // guards the fields below
	// diskSpace counts every undelivered event. Its bytes are the log's size, plus
	// the cost of the events that are not written yet.
	diskSpace *limiter
	end       uint64 // the number after the last event written
	flushEnd  uint64 // events numbered below it must not linger
	counts    Stats
	writer    spoolWriter
	reader    spoolReader
}

// openSpool locks and opens [Config.SpoolDir]. The caller starts write and read.
func openSpool(config Config, batchEvents, maxEventSize int, fsys seglog.FS, log *slog.Logger) (*spoolQueue, error) {
	dir, dirLock, err := lockSpool(config.SpoolDir)
	switch {
	case errors.Is(err, filesys.ErrLocked):
		return nil, fmt.Errorf("%w: %s; give each producer its own SpoolDir", ErrSpoolLocked, dir)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrSpool, err)
	}

	maxBytes := int(min(config.SpoolMaxBytes, math.MaxInt))
	s := &spoolQueue{
		log: log, dir: dir, dirLock: dirLock,
		segmentSize: min(max(maxBytes/spoolSegments, 1), seglog.DefaultSegmentSize),
		loaded:      newMemoryQueue(config, batchEvents),
		reader:      spoolReader{wake: pace.NewSignal()},
	}
	sendNow := func() { s.loaded.sendNow() }
	s.diskSpace = newLimiter(&s.mu, math.MaxInt, maxBytes-reservedSegments*s.segmentSize, sendNow)
	s.diskSpace.idleBytes = s.segmentSize
	s.writer = spoolWriter{
		wake:       pace.NewSignal(),
		stopped:    make(chan struct{}),
		groupBytes: min(s.loaded.batchBytes, s.segmentSize/4),
		memory:     newLimiter(&s.mu, config.MaxEvents, config.MaxBytes, sendNow),
		encoder:    newEncoder(config),
	}

	s.mu.Lock() // keeps OnFreed waiting until s.disk is set
	defer s.mu.Unlock()
	s.disk, err = seglog.Open(dir, seglog.Options{
		FS: fsys, SegmentSize: int64(s.segmentSize), Logger: log, OnDamage: s.onDamage, OnFreed: s.onFreed,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSpool, errors.Join(err, dirLock.Close()))
	}
	s.oversized.dir, s.oversized.maxBytes = filepath.Join(dir, oversizedDir), config.SpoolMaxBytes
	s.oversized.options = seglog.Options{FS: fsys, SegmentSize: int64(s.segmentSize), Logger: log}
	s.restoreOversized(maxEventSize)
	found := s.disk.Status().Events
	s.end, s.diskSpace.events, s.counts.Recovered = s.disk.End(), int(found), uint64(found)
	s.updateDiskSpace(0)
	return s, nil
}

// lockSpool returns an absolute path, since the program may change its working
// directory later.
func lockSpool(path string) (dir string, lock io.Closer, err error) {
	if dir, err = filepath.Abs(path); err != nil {
		return "", nil, err
	}
	lockPath := filepath.Join(dir, seglog.LockName)
	if err := filesys.CheckOwnerIfRoot(lockPath); err != nil {
		return "", nil, err
	}
	if err := filesys.MakeDir(dir); err != nil {
		return "", nil, err
	}
	lock, err = filesys.Lock(lockPath)
	return dir, lock, err
}

// updateDiskSpace accounts for the log's current size, which now includes events
// that had reserved writtenCost. s.mu is held.
func (s *spoolQueue) updateDiskSpace(writtenCost int) {
	size := s.disk.Status().Bytes
	s.diskSpace.free(0, writtenCost+int(s.counts.SpoolBytes-size))
	s.counts.SpoolBytes = size
}

func (s *spoolQueue) onFreed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updateDiskSpace(0)
}

func (s *spoolQueue) take(most int) *batch {
	defer s.reader.wake.Send()
	return s.loaded.take(most)
}

func (s *spoolQueue) moveStoredFirst(b *batch, outcomes []rpcclient.Outcome) int {
	return s.loaded.moveStoredFirst(b, outcomes)
}

func (s *spoolQueue) remove(b *batch, n int, stored bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := b.firstPending()
	if !s.loaded.remove(b, n, stored) {
		return false
	}
	_ = s.disk.Commit(first, n) // fails only if the log is closed, which follows s.loaded
	s.diskSpace.free(n, 0)
	return true
}

func (s *spoolQueue) flush(ctx context.Context) (uint64, error) {
	if err := s.sync(ctx); err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushEnd = s.end
	s.loaded.sendNow()
	return s.end, nil
}

func (s *spoolQueue) refuse(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.diskSpace.refuse(reason)
	s.writer.memory.refuse(reason)
	s.writer.wake.Send()
	s.loaded.sendNow()
}

func (s *spoolQueue) close(error) (callbacks []func(error), outcome, err error) {
	<-s.writer.stopped
	callbacks, unsent := s.drain()
	err = errors.Join(s.disk.Close(), s.oversized.close(), s.dirLock.Close())
	if err != nil {
		err = fmt.Errorf("%w: closing it failed, so delivered events may be sent again: %w", ErrSpool, err)
	}
	if left := s.disk.Status().Events; left > 0 {
		s.log.Info("the producer is leaving events in its spool", "events", left, "directory", s.dir)
	}
	s.onFreed()
	return callbacks, ErrLeftInSpool, errors.Join(unsent, err)
}

// drain empties what the spool has in memory. It returns the callbacks of the events
// that stay in the log. If any event could not be written, it also returns the callbacks
// of their trackers, and an [*UnsentError].
func (s *spoolQueue) drain() (callbacks []func(error), unsent error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded.mu.Lock()
	for _, records := range s.loaded.drain() {
		callbacks = appendCallbacks(callbacks, records)
	}
	s.loaded.mu.Unlock()
	callbacks = append(callbacks, s.reader.takeCallbacksBelow(s.end)...)

	var unwritten []event.Event
	for _, g := range s.writer.groups {
		unwritten = appendCopies(unwritten, g.records)
		callbacks = appendUnsentCallbacks(callbacks, g.records)
	}
	s.writer.groups, s.counts.Unsent, s.counts.BufferedBytes = nil, uint64(len(unwritten)), 0
	if len(unwritten) == 0 {
		return callbacks, nil
	}
	return callbacks, &UnsentError{Events: unwritten, Err: s.writer.err}
}

func (s *spoolQueue) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.writer.err, s.reader.err)
}

func (s *spoolQueue) stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats, loaded := s.counts, s.loaded.stats()
	stats.Stored, stats.GivenUp = loaded.Stored, loaded.GivenUp
	stats.BufferedBytes += loaded.BufferedBytes
	stats.Fill = max(s.diskSpace.fill(), s.writer.memory.fill())
	oldest := s.disk.Oldest()
	if unwritten := s.writer.groups; oldest.IsZero() && len(unwritten) > 0 {
		oldest = unwritten[0].started
	}
	if !oldest.IsZero() {
		stats.OldestAge = max(time.Since(oldest), 0) // a file's time may be ahead of the clock
	}
	return stats
}
