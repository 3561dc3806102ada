package seglog

import (
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/millrace/internal/pace"
)

const (
	// maintenanceInterval bounds the age of the synced checkpoint and of the measure of
	// free space.
	maintenanceInterval = time.Second
	// unsyncedCheckpointInterval is the least time between two unsynced checkpoints, so
	// that their cost does not grow with the rate of commits.
	unsyncedCheckpointInterval = 5 * time.Millisecond
	// maxIdleSegment is the size up to which a drained log keeps its active
	// segment, so that a trickle does not make a file for each event.
	maxIdleSegment = 64 << 10
)

// maintenance is the state of the goroutine that saves the checkpoint and frees disk space.
type maintenance struct {
	drained   pace.Signal // a segment has no uncommitted events left
	committed pace.Signal // there are new commits
	stop      chan struct{}
	running   sync.WaitGroup
	saved     []byte // the last checkpoint that was synced
}

func (l *Log) startMaintenance() {
	m := &l.maintenance
	m.drained, m.committed, m.stop = pace.NewSignal(), pace.NewSignal(), make(chan struct{})
	endAtLastTick := l.end
	l.opts.Go(&m.running, func() {
		ticker := time.NewTicker(maintenanceInterval)
		defer ticker.Stop()
		committed := m.committed // nil from an unsynced checkpoint until intervalOver
		var intervalOver <-chan time.Time
		for {
			select {
			case <-m.stop:
				return
			case <-committed:
				l.writeCheckpointUnsynced()
				committed, intervalOver = nil, time.After(unsyncedCheckpointInterval)
				continue
			case <-intervalOver:
				committed = m.committed
				continue
			case <-m.drained:
			case <-ticker.C:
				endAtLastTick = l.maintainWriter(endAtLastTick)
				l.restoreCheckpoint()
			}
			if err := l.removeDrained(); err != nil {
				l.opts.Logger.Warn("cannot save the checkpoint or remove a drained segment", "error", err)
			}
		}
	})
}

// maintainWriter does the writer's periodic work, and returns the log's end. A log that
// has not grown since endBefore frees the files that it keeps for reuse.
func (l *Log) maintainWriter(endBefore uint64) uint64 {
	w := &l.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.unsyncedSince)+maintenanceInterval > l.opts.SyncInterval {
		if synced := l.syncPending(); !synced {
			l.seal()
		}
	}
	l.sealIfDeleted()
	if status := l.Status(); l.end == endBefore {
		l.dropSpare()
		if w.segment != nil && status.Events == 0 && (status.NoSpace != nil || w.reused || w.segment.size > maxIdleSegment) {
			l.seal()
		}
	}
	l.measureSpace()
	return l.end
}

// sealIfDeleted ends the active segment if someone has removed its file, since
// later writes to it would not survive a restart. It reports whether it
// did.
func (l *Log) sealIfDeleted() bool {
	seg := l.writer.segment
	if seg == nil || !l.isMissing(seg.name()) {
		return false
	}
	l.opts.Logger.Warn("a segment was deleted while in use", "file", l.path(seg.name()))
	l.seal()
	return true
}

// removeDrained saves the checkpoint, and then removes the drained segments.
func (l *Log) removeDrained() error {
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
	// Remove them even if the checkpoint failed, since it may need their space.
	for _, seg := range drained {
		if err := l.removeSegment(seg); err != nil {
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

// removeSegment removes a drained segment, or makes it the spare.
func (l *Log) removeSegment(seg *segment) error {
	l.reader.release(seg)
	l.rereader.release(seg)
	l.peeker.release(seg)
	if !l.makeSpare(seg) {
		if err := l.removeFile(seg.name()); err != nil {
			return err
		}
	}
	l.dropSegment(seg)
	l.mu.Lock()
	defer l.mu.Unlock()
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
	if !wanted {
		return false
	}
	err := l.opts.FS.Rename(l.path(seg.name()), l.path(spareName))
	w.hasSpare = err == nil
	return w.hasSpare
}

// dropSegment takes seg out of the log.
func (l *Log) dropSegment(seg *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.segments, seg); i >= 0 {
		l.segments = slices.Delete(l.segments, i, i+1)
		l.status.Bytes -= seg.size
	}
}
