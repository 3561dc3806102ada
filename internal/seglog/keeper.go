package seglog

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// keeperInterval bounds the age of the synced checkpoint and of the measure of
	// free space.
	keeperInterval = time.Second
	// noteInterval is the least time between two notes of the commits, so that
	// their cost does not grow with the rate of commits.
	noteInterval = 5 * time.Millisecond
	// maxIdleSegment is the size up to which a drained log keeps its active
	// segment, so that a trickle does not make a file for each event.
	maxIdleSegment = 64 << 10
)

// A keeper is the goroutine that saves the checkpoint and gives space back.
type keeper struct {
	nudged  chan struct{} // a segment has drained
	behind  chan struct{} // there are commits to note
	stopped chan struct{}
	running sync.WaitGroup
	saved   progress // what the checkpoint holds
}

func (k *keeper) nudge() { wake(k.nudged) }

func wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (k *keeper) stop() {
	close(k.stopped)
	k.running.Wait()
}

func (l *Log) startKeeper() {
	k := &l.keeper
	k.nudged, k.behind, k.stopped = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
	endAtLastTick := l.end
	l.opts.Go(&k.running, func() {
		ticker := time.NewTicker(keeperInterval)
		defer ticker.Stop()
		behind := k.behind // nil from a note until rested
		var rested <-chan time.Time
		for {
			select {
			case <-k.stopped:
				return
			case <-behind:
				l.noteCommits()
				behind, rested = nil, time.After(noteInterval)
				continue
			case <-rested:
				behind = k.behind
				continue
			case <-k.nudged:
			case <-ticker.C:
				endAtLastTick = l.tendWriter(endAtLastTick)
			}
			if err := l.tidy(); err != nil {
				l.opts.Logger.Warn("cannot save the checkpoint or remove a drained segment", "error", err)
			}
		}
	})
}

// tendWriter does the writer's timed work, and returns the log's end. A log that
// has not grown since endBefore gives up the space that it keeps for speed.
func (l *Log) tendWriter(endBefore uint64) uint64 {
	w := &l.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.unsyncedSince)+keeperInterval > l.opts.SyncInterval && !l.syncLate() {
		l.seal()
	}
	l.leaveIfDeleted()
	if status := l.Status(); l.end == endBefore {
		l.dropSpare()
		if w.segment != nil && status.Events == 0 && (status.NoSpace != nil || w.reused || w.segment.size > maxIdleSegment) {
			l.seal()
		}
	}
	l.measureSpace()
	l.forgetFullDisk()
	return l.end
}

// leaveIfDeleted ends the active segment if someone has removed its file, since
// what went into it from then on would not survive a stop. It reports whether it
// did.
func (l *Log) leaveIfDeleted() bool {
	seg := l.writer.segment
	if seg == nil {
		return false
	}
	file, err := l.opts.FS.OpenFile(l.path(seg.name()), os.O_RDONLY)
	if err == nil {
		_ = file.Close()
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	l.opts.Logger.Warn("a segment was deleted while in use", "file", l.path(seg.name()))
	l.seal()
	return true
}

// forgetFullDisk clears the failure of a write once there is room for a segment.
// Waiting for a write to succeed would not do: senders may be staying away from
// an agent that reports itself unwell.
func (l *Log) forgetFullDisk() {
	if !errors.Is(l.Status().Failure, ErrNoSpace) {
		return
	}
	if free, err := l.opts.FS.Free(l.dir); err == nil && free > l.opts.MinFree+l.opts.SegmentSize {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.status.Failure = nil
		l.reportWritable()
	}
}

// tidy saves the checkpoint, and then removes the drained segments.
func (l *Log) tidy() error {
	l.mu.Lock()
	drained := slices.Clone(l.segments[:l.drainedSegments()])
	l.mu.Unlock()
	err := l.saveCheckpoint()
	if len(drained) == 0 {
		return err
	}
	if l.opts.OnFreed != nil {
		defer l.opts.OnFreed()
	}
	// They go even if that failed, which may have been for want of their space.
	for _, seg := range drained {
		if err := l.retire(seg); err != nil {
			return err
		}
	}
	l.writer.mu.Lock()
	l.measureSpace()
	l.writer.mu.Unlock()
	if err != nil {
		return l.saveCheckpoint()
	}
	return nil
}

// retire removes a drained segment, or makes it the spare.
func (l *Log) retire(seg *segment) error {
	l.reader.release(seg)
	l.rereader.release(seg)
	if !l.makeSpare(seg) {
		if err := l.removeFile(seg.name()); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forget(seg)
	if seg.size > 0 && errors.Is(l.status.Failure, ErrNoSpace) {
		l.status.Failure = nil
		l.reportWritable()
	}
	return nil
}

func (l *Log) makeSpare(seg *segment) bool {
	w := &l.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	l.mu.Lock()
	wanted := !w.hasSpare && !l.closed && l.status.NoSpace == nil &&
		seg.reusable && 0 < seg.size && seg.size <= l.opts.SegmentSize
	l.mu.Unlock()
	if !wanted || l.opts.FS.Rename(l.path(seg.name()), l.path(spareName)) != nil {
		return false
	}
	w.hasSpare = true
	return true
}

// forget takes seg out of the log. The caller holds mu.
func (l *Log) forget(seg *segment) {
	if i := slices.Index(l.segments, seg); i >= 0 {
		l.segments = slices.Delete(l.segments, i, i+1)
		l.status.Bytes -= seg.size
	}
}
