package producer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"

	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

const (
	// spoolSegments is how many segments make up a small spool, which gets its
	// space back a segment at a time.
	spoolSegments = 16
	// reservedSegments covers what the log keeps beyond its events: a spare file,
	// and the old contents of the one that it is writing over.
	reservedSegments = 2
	// maxSpooledEvent is well within what one record of the log holds.
	maxSpooledEvent = 512 << 20
)

// A spool puts a log on disk between the senders and the queue. Its writer takes
// events from the senders to the log, and its feeder from the log to the queue,
// where they have the log's numbers. Producer.mu guards what changes.
type spool struct {
	*Producer
	disk *seglog.Log
	lock io.Closer

	// space counts every undelivered event. Its bytes are the log's size, and the
	// cost of the events on their way there.
	space       room
	segmentSize int
	end         uint64 // the number after the last event that the writer has counted in

	writer spoolWriter
	feeder spoolFeeder
}

// openSpool locks and opens the folder. The spool does nothing until start.
func openSpool(p *Producer, fsys seglog.FS) (_ *spool, err error) {
	s := &spool{Producer: p}
	// The program may change its working folder later.
	dir, err := filepath.Abs(p.config.SpoolDir)
	lock := filepath.Join(dir, seglog.LockName)
	if err == nil {
		err = filesys.CheckOwnerIfRoot(lock)
	}
	if err == nil {
		err = filesys.MakeDir(dir)
	}
	if err == nil {
		s.lock, err = filesys.Lock(lock)
	}
	switch {
	case errors.Is(err, filesys.ErrLocked):
		return nil, fmt.Errorf("%w: %s; give each producer its own SpoolDir", ErrSpoolLocked, dir)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrSpool, err)
	}

	p.maxEventSize = min(p.maxEventSize, maxSpooledEvent)
	limit := min(p.config.SpoolMaxBytes, math.MaxInt)
	segment := min(max(limit/spoolSegments, 1), seglog.DefaultSegmentSize)
	s.segmentSize = int(segment)
	s.space = room{maxEvents: math.MaxInt, maxBytes: int(limit - reservedSegments*segment), idleBytes: s.segmentSize}
	s.writer = newSpoolWriter(p.config.MaxBytes, min(p.batchBytes, int(segment/4)))
	s.feeder.nudged = newSignal()

	p.mu.Lock() // keeps OnFreed waiting until there is a log to measure
	defer p.mu.Unlock()
	s.disk, err = seglog.Open(dir, seglog.Options{
		FS: fsys, SegmentSize: segment, Logger: p.log, OnDamage: s.noteDamage, OnFreed: s.noteFreed,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSpool, errors.Join(err, s.lock.Close()))
	}
	found := s.disk.Status().Events
	s.end, s.space.events = s.disk.End(), int(found)
	p.stats.Recovered, p.stats.Buffered = uint64(found), int(found)
	s.measure(0, 0)
	return s, nil
}

func (s *spool) start() {
	if s.stats.Recovered > 0 {
		s.log.Info("the producer is delivering its spool first", "events", s.stats.Recovered, "folder", s.config.SpoolDir)
	}
	s.workers++  // the feeder, which may run callbacks as they do
	go s.write() // until events are refused
	go s.feed()  // until the log is read to its end after that, or the calls end
}

// measure brings space up to date with the log's size, less events and bytes that
// it need no longer count. s.mu is held.
func (s *spool) measure(events, bytes int) {
	size := s.disk.Status().Bytes
	s.space.free(events, bytes+int(s.stats.SpoolBytes-size))
	s.stats.SpoolBytes = size
}

func (s *spool) noteFreed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.measure(0, 0)
}

// commit removes events that have been settled. s.mu is held.
func (s *spool) commit(first uint64, count int) {
	_ = s.disk.Commit(first, count) // fails only after Close, which leaves a duplicate
	s.space.free(count, 0)
}

// close releases the folder. The writer has ended.
func (s *spool) close() error {
	err := errors.Join(s.disk.Close(), s.lock.Close())
	if left := s.disk.Status().Events; left > 0 {
		s.log.Info("the producer is leaving events in its spool", "events", left, "folder", s.config.SpoolDir)
	}
	s.noteFreed()
	if err != nil {
		return fmt.Errorf("%w: closing it, so delivered events may come again: %w", ErrSpool, err)
	}
	return nil
}

// failure returns why the spool holds events up, if it does. s.mu is held.
func (s *spool) failure() error { return cmp.Or(s.writer.err, s.feeder.err) }

// A signal wakes one goroutine, now or at its next wait.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
