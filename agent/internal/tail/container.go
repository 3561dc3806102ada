package tail

import (
	"slices"
	"time"

	"example.com/millrace/agent/internal/containerlog"
)

// In a container's log the parts of a line are interleaved with another output's lines, so
// there may be no position before which every line is whole. The position therefore moves
// past the start of a line, and that start travels with it, in [mark.Unfinished]. It is
// saved with the position, and passed to the next generation at a rotation.

func (t *Follower) noteFirstEntry(f *file, head []byte) {
	if t.opts.ContainerLogs && (f.stream == nil || f.stream.empty()) {
		f.firstEntry = containerlog.StartTime(head)
	}
}

// nextContainerBatch is like [Follower.nextBatch], for a container's log. The batch is empty
// if all that it used is unfinished.
func (t *Follower) nextContainerBatch(turn *turnState, _ bool) bool {
	t.reader.joined.reset()
	used, unfinished := t.reader.joiner.Read(turn.at.Unfinished, turn.unused(), turn.textEnding() == fileEnds, t.opts.BatchSize)
	if used == 0 {
		return false
	}
	turn.use(used)
	turn.batch.Records, turn.at.Unfinished = t.reader.joined.finish(), unfinished
	return true
}

// prepareContainerTurn passes on what is unfinished, to or from s, and reports whether s may
// be read now.
func (t *Follower) prepareContainerTurn(s *stream, deliver Deliver, last bool) (bool, error) {
	t.mu.Lock()
	if s.read.Unfinished != nil && t.changed.has(s.file) {
		t.examine(s.file)
	}
	c, quiet, isDue := s.emptyChunk(), t.quietFor(s), t.isUnfinishedDue(s)
	handover, ready := t.handOver(s, last)
	t.mu.Unlock()

	if isDue {
		t.reader.joined.reset()
		c.at.Unfinished = t.reader.joiner.Expire(c.at.Unfinished, quiet)
		c.batch.Records, handover = t.reader.joined.finish(), []advance{c.advance()}
	}
	if handover == nil {
		return ready, nil
	}
	_, err := t.commitAndDeliver(c.batch, deliver, handover...)
	return err == nil, err
}

// handOver reports whether s may be read, which it may once the generations before it have
// been. If the last of those ends within a record, it returns the advances that move it to s.
func (t *Follower) handOver(s *stream, last bool) (advances []advance, ready bool) {
	if !s.isUnstarted() {
		return nil, true
	}
	earlier := t.generationsBefore(s)
	ready = !t.awaitsGeneration(s)
	for _, other := range earlier {
		if other.file != nil && !other.archived {
			t.examine(other.file) // for its writer's last lines
		}
		if t.hasMoreToRead(other) {
			t.enqueue(other)
			ready = false
		}
	}
	if n := len(earlier); n > 0 && earlier[n-1].canHandOver() {
		previous := earlier[n-1]
		from, to := previous.read, s.read
		from.Unfinished, to.Unfinished = nil, from.Unfinished
		advances = []advance{
			{stream: previous, epoch: previous.epoch, to: from},
			// If s became safe first, a restart would find the record's start and not its end.
			{stream: s, epoch: s.epoch, to: to, after: slices.Clone(previous.pending)},
		}
	}
	if !ready && !last {
		t.waiting.add(s)
		return nil, false
	}
	return advances, true
}

func (s *stream) isUnstarted() bool { return s.file != nil && s.unread() && s.read == mark{} }

// unsafeText returns what was unfinished at the safe position of s, or has been handed over since.
func (s *stream) unsafeText() *containerlog.Unfinished {
	text := s.safe.Unfinished
	for _, batch := range s.pending {
		if batch.end.Pos == 0 {
			text = batch.end.Unfinished
		}
	}
	return text
}

// canHandOver is false for an absent stream, since lines may have followed those that were read.
func (s *stream) canHandOver() bool { return s.read.Unfinished != nil && s.file != nil && !s.unread() }

// hasMoreToRead reports whether s has unread lines that are worth waiting for.
func (t *Follower) hasMoreToRead(s *stream) bool {
	if s.file != nil {
		return s.unread() && s.file.err == nil
	}
	return (s.knownSize > s.read.Pos || s.unobserved) && t.now().Sub(s.absentSince) < rotationTimeout
}

// awaitsGeneration reports whether a file that is not yet identified may hold a generation of s.
func (t *Follower) awaitsGeneration(s *stream) bool {
	for f := range t.unidentified {
		if (f.path == s.origin || isRotationOf(s.origin, f.path)) && t.now().Sub(f.active) < copyTimeout {
			return true
		}
	}
	return false
}

func (t *Follower) quietFor(s *stream) time.Duration {
	if s.file == nil {
		return t.now().Sub(s.absentSince)
	}
	return t.now().Sub(s.file.active)
}

// isUnfinishedDue reports whether s ends within a record that has waited long enough.
func (t *Follower) isUnfinishedDue(s *stream) bool {
	switch f := s.file; {
	case s.read.Unfinished == nil || t.quietFor(s) < t.reader.joiner.Timeout(s.read.Unfinished) || t.awaitsGeneration(s):
		return false
	case f == nil:
		return !t.stale && !t.hasMoreToRead(s)
	case t.changed.has(f) || s.unread() && !s.awaitsEnding:
		return false
	}
	generations := t.generationsOf(s)
	next := slices.Index(generations, s) + 1
	return next == len(generations) || !generations[next].isUnstarted()
}

// enqueueUnfinished gives a turn to each stream whose last record has waited long enough,
// even if it is absent.
func (t *Follower) enqueueUnfinished() {
	for s := range t.streams {
		if !s.queued && t.isUnfinishedDue(s) {
			s.queued, t.queue.caughtUp = true, append(t.queue.caughtUp, s)
			t.readable.Send()
		}
	}
}
