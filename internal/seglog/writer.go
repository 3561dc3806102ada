package seglog

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"
)

// spareName is a drained segment's file, kept to be overwritten. A sync then
// has no blocks to allocate and no size to record, and takes half as long.
const spareName = "spare"

// A writer is the state of the segment that is being written. The methods of Log in this
// file need its lock.
type writer struct {
	mu       sync.Mutex
	segment  *segment // the active one, or nil
	file     File
	records  []byte // the last group's, kept for its memory
	reused   bool   // whether file was the spare, and is to be truncated when it is sealed
	serial   uint64 // the highest so far
	hasSpare bool
	headroom int64 // what may be written before the free space is measured again

	// These serve Options.SyncInterval.
	unsyncedSince time.Time
	syncErr       error // the first failure to sync what had been acknowledged
}

// write stores records, and then makes them visible to readers.
func (l *Log) write(records []byte) error {
	l.mu.Lock()
	closed, noSpace := l.closed, l.status.NoSpace
	l.mu.Unlock()
	if closed {
		return ErrClosed
	}
	if noSpace != nil && (!l.opts.AdvisoryMinFree || IsDiskFull(noSpace)) {
		return noSpace
	}
	end, err := l.store(records)
	if err == nil && l.writer.file.Deleted() {
		if sealed := l.sealIfDeleted(); sealed {
			end, err = l.store(records)
		}
	}
	if err != nil {
		return l.fail(err)
	}
	w, size := &l.writer, int64(len(records))
	l.mu.Lock()
	l.arrivals.add(l.end)
	l.status.Events += int64(end - l.end)
	l.status.Bytes += size
	if l.status.Failure != nil {
		l.status.Failure = nil
		l.reportWritable()
	}
	w.segment.size += size
	l.end, w.segment.end = end, end
	l.mu.Unlock()
	w.headroom -= size
	if w.headroom < 0 {
		l.measureSpace()
	}
	return nil
}

func (l *Log) store(records []byte) (end uint64, err error) {
	w := &l.writer
	if w.segment != nil && w.segment.size+int64(len(records)) > l.opts.SegmentSize {
		l.seal()
	}
	if w.segment == nil {
		if err := l.beginSegment(); err != nil {
			return 0, err
		}
	}
	end = placeRecords(records, w.segment.marker(), l.end)
	if _, err := w.file.WriteAt(records, w.segment.size); err != nil {
		return 0, err
	}
	if l.opts.SyncInterval <= 0 {
		return end, w.file.Sync()
	}
	if w.unsyncedSince.IsZero() {
		w.unsyncedSince = time.Now()
	}
	return end, nil
}

// beginSegment makes the new file's name durable before anything is in it.
func (l *Log) beginSegment() error {
	w, fsys := &l.writer, l.opts.FS
	w.serial++
	seg := &segment{first: l.end, end: l.end, serial: w.serial, key: l.key, active: true, reusable: true}
	path := l.path(seg.name())
	w.reused = w.hasSpare && fsys.Rename(l.path(spareName), path) == nil
	w.hasSpare = false
	file, err := l.createFile(seg.name())
	if err != nil {
		return errors.Join(err, l.removeFile(seg.name()))
	}
	w.segment, w.file = seg, file
	l.mu.Lock()
	l.segments = append(l.segments, seg)
	l.mu.Unlock()
	return fsys.SyncDir(l.dir)
}

// fail abandons the active segment, because after a failed write or sync its contents
// are unknown. The next segment reuses the failed events' numbers, so their records
// are ignored even if truncating them fails here.
func (l *Log) fail(err error) error {
	if w := &l.writer; w.segment != nil {
		seg := w.segment
		truncateErr := w.file.Truncate(seg.size)
		if truncateErr == nil && w.unsyncedSince.IsZero() {
			_ = w.file.Sync()
		}
		l.seal()
		if seg.size == 0 { // remove it at once, or a failing disk would collect one for each attempt
			l.dropSegment(seg)
			_ = l.removeFile(seg.name()) // if it stays, it holds no events
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if IsDiskFull(err) {
		err = fmt.Errorf("%w: %w", ErrNoSpace, err)
		l.status.NoSpace = err // until the free space is next measured
	}
	l.status.Failure = err
	l.reportWritable()
	return err
}

// seal ends the active segment, if there is one.
func (l *Log) seal() {
	w := &l.writer
	if w.segment == nil {
		return
	}
	l.syncPending()
	if w.reused {
		// Old records follow the segment's own, and Status.Bytes does not count them.
		_ = w.file.Truncate(w.segment.size) // a failure only wastes space
	}
	_ = w.file.Close() // any error has been reported by a sync
	l.mu.Lock()
	w.segment.active = false
	if w.segment.size > 0 && l.drainedSegments() > 0 {
		l.maintenance.drained.Send()
	}
	l.mu.Unlock()
	w.segment, w.file = nil, nil
}

// syncPending syncs what was acknowledged without a sync, and reports success.
func (l *Log) syncPending() bool {
	w := &l.writer
	if w.unsyncedSince.IsZero() {
		return true
	}
	w.unsyncedSince = time.Time{}
	err := w.file.Sync()
	if err != nil {
		l.opts.Logger.Error("cannot sync acknowledged events: they may be lost", "error", err)
		w.syncErr = cmp.Or(w.syncErr, err)
	}
	return err == nil
}

func (l *Log) dropSpare() {
	if w := &l.writer; w.hasSpare {
		w.hasSpare = l.removeFile(spareName) != nil
	}
}

// measureSpace decides whether appends are refused.
//
// It also clears the failure of a write to a full disk, once there is space for a segment.
// Waiting for a write to succeed is not enough: senders may be avoiding an agent that
// reports itself unhealthy.
func (l *Log) measureSpace() {
	// A file system that cannot report its free space still fails writes when it is full.
	free, err := l.opts.FS.Free(l.dir)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writer.headroom, l.status.NoSpace = math.MaxInt64, nil
	if err == nil && l.opts.MinFree > 0 {
		l.writer.headroom = free - l.opts.MinFree
	}
	if l.writer.headroom < 0 {
		l.status.NoSpace = fmt.Errorf("%w: %s has %d bytes free, and %d must stay free", ErrNoSpace, l.dir, free, l.opts.MinFree)
	}
	if err == nil && free > l.opts.MinFree+l.opts.SegmentSize && errors.Is(l.status.Failure, ErrNoSpace) {
		l.status.Failure = nil
	}
	l.reportWritable()
}
